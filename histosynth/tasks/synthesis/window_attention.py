"""The hybrid generator's spatial branch. Maps are batch x height x width x channels."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from histosynth.hardware import no_autocast
from histosynth.tasks.synthesis.mapping import EqualisedLinear


def plain_linear(inputs: int, outputs: int, bias: bool = True) -> nn.Linear:
    """A linear layer initialised as in Swin."""
    layer = nn.Linear(inputs, outputs, bias)
    nn.init.trunc_normal_(layer.weight, std=0.02)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


class NoisyAdaIN(nn.Module):
    """Adds scaled noise, normalises each channel of each sample, and applies the style's scale and shift."""

    def __init__(self, width: int, style_width: int) -> None:
        super().__init__()
        self.noise_gain = nn.Parameter(torch.zeros(width))
        self.style = EqualisedLinear(style_width, 2 * width)

    def forward(self, maps: Tensor, styles: Tensor, noise: Tensor) -> Tensor:
        maps = torch.addcmul(maps, noise.to(maps.dtype), self.noise_gain.to(maps.dtype))
        centred = maps - maps.mean((1, 2), keepdim=True)
        scale, shift = self.style(styles)[:, None, None].chunk(2, dim=3)
        roomy = centred.float() if maps.dtype == torch.float16 else centred  # Squares overflow in fp16.
        variance = (roomy * roomy).mean((1, 2), keepdim=True)
        return torch.addcmul(shift.to(maps.dtype), centred, (scale * (variance.float() + 1e-5).rsqrt()).to(maps.dtype))


class VariableWindowAttention(nn.Module):
    """Window attention in which half the heads read keys and values from a moved, resized window.

    The moved windows are those of varied-size window attention (Zhang et al. 2022). With `varied` off, all are fixed.
    """

    offset_index: Tensor
    places: Tensor
    from_centre: Tensor

    def __init__(self, width: int, side: int, window: int, heads: int, varied: bool) -> None:
        super().__init__()
        self.window, self.heads, self.across = window, heads, side // window
        self.qkv, self.out = plain_linear(width, 3 * width), plain_linear(width, width)
        self.bias_table = nn.Parameter(nn.init.trunc_normal_(torch.empty(heads, (2 * window - 1) ** 2), std=0.02))
        cells = torch.cartesian_prod(torch.arange(window), torch.arange(window))
        offsets = cells[:, None] - cells[None] + window - 1
        self.register_buffer("offset_index", offsets[..., 0] * (2 * window - 1) + offsets[..., 1], persistent=False)
        self.regressor = nn.Linear(width, 2 * heads) if varied else None
        if self.regressor:
            for weight in self.regressor.parameters():
                nn.init.zeros_(weight)
            line = torch.linspace(-1, 1, side).view(self.across, window)
            for name, values in (("places", line), ("from_centre", line - line.mean(1, keepdim=True))):
                x, y = torch.meshgrid(values.flatten(), values.flatten(), indexing="xy")
                grid = torch.stack([x, y], dim=2).view(self.across, window, self.across, window, 2)
                self.register_buffer(name, grid, persistent=False)

    def forward(self, maps: Tensor) -> Tensor:
        batch, side, _, width = maps.shape
        queries, pairs = self.qkv(maps).split([width, 2 * width], dim=3)
        pairs = pairs.unflatten(3, (self.heads, -1))  # Each head's keys, then its values.
        if self.regressor:
            fixed, moved = pairs.chunk(2, dim=3)
            pairs = torch.cat([fixed, self._resample(moved, maps)], dim=3)
        queries = self._windows(queries.unflatten(3, (self.heads, -1)))
        keys, values = self._windows(pairs).chunk(2, dim=-1)
        logits = (queries * queries.shape[-1] ** -0.5) @ keys.mT
        weights = (logits + self.bias_table[:, self.offset_index].to(logits.dtype)).softmax(-1)
        mixed = (weights @ values).view(batch, self.across, self.across, self.heads, self.window, self.window, -1)
        return self.out(mixed.permute(0, 1, 4, 2, 5, 3, 6).reshape(batch, side, side, width))

    def _windows(self, maps: Tensor) -> Tensor:
        """To windows x heads x cells x channels."""
        tiles = maps.reshape(-1, self.across, self.window, self.across, self.window, *maps.shape[3:])
        return tiles.permute(0, 1, 3, 5, 2, 4, 6).reshape(-1, self.heads, self.window**2, maps.shape[4])

    def _resample(self, pairs: Tensor, maps: Tensor) -> Tensor:
        assert self.regressor
        batch, side, _, heads, channels = pairs.shape
        pooled = maps.view(batch, self.across, self.window, self.across, self.window, -1).mean((2, 4))
        with no_autocast(maps.device):  # bf16 cannot address single pixels of a large map.
            moves = self.regressor(F.leaky_relu(pooled.float())).view(batch, self.across, self.across, heads, 4)
            scale, offset = moves.permute(0, 3, 1, 2, 4)[:, :, :, None, :, None].chunk(2, dim=-1)
            grid = (self.places + scale * self.from_centre + offset / self.across).reshape(-1, side, side, 2)
            source = pairs.permute(0, 3, 4, 1, 2).to(torch.float32, memory_format=torch.contiguous_format)
            sampled = F.grid_sample(source.flatten(0, 1), grid, align_corners=True)
        return sampled.view(batch, heads, channels, side, side).permute(0, 3, 4, 1, 2).to(pairs.dtype)


class AttentionBlock(nn.Module):
    """A transformer block whose norms take the style."""

    def __init__(self, width: int, style_width: int, side: int, window: int, varied: bool) -> None:
        super().__init__()
        self.norms = nn.ModuleList(NoisyAdaIN(width, style_width) for _ in range(2))
        self.attention = VariableWindowAttention(width, side, window, max(width // 32, 4), varied)
        self.mlp = nn.Sequential(plain_linear(width, 4 * width), nn.GELU(), plain_linear(4 * width, width))

    def forward(self, maps: Tensor, styles: Tensor, noise: Tensor) -> Tensor:
        """`noise` has two channels, one for each norm."""
        maps = maps + self.attention(self.norms[0](maps, styles, noise[..., :1]))
        return maps + self.mlp(self.norms[1](maps, styles, noise[..., 1:]))
