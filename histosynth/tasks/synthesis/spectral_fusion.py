"""The hybrid generator's frequency branch, and its fusion with the spatial one. Maps are channels first."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from histosynth.hardware import no_autocast


def _conv(inputs: int, outputs: int) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, 3, padding=1)
    nn.init.xavier_normal_(layer.weight)
    nn.init.zeros_(layer.get_parameter("bias"))
    return layer


class SpectralFilter(nn.Module):
    """A convolution, then a learned global filter applied in the frequency domain (as in GFNet), then a norm."""

    def __init__(self, width: int, side: int) -> None:
        super().__init__()
        self.conv, self.norm = _conv(width, width), nn.LayerNorm(width)
        self.filter = nn.Parameter(0.02 * torch.randn(width, side * (side // 2 + 1), 2))  # Complex, as real pairs.

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.conv(maps)
        with no_autocast(maps.device):
            spectrum = torch.fft.rfft2(maps.to(torch.float32, memory_format=torch.contiguous_format), norm="ortho")
            spectrum = spectrum * torch.view_as_complex(self.filter).view(spectrum.shape[1:])
            filtered = torch.fft.irfft2(spectrum, maps.shape[2:], norm="ortho")
            return self.norm(filtered.permute(0, 2, 3, 1)).to(maps.dtype).permute(0, 3, 1, 2)


class CrossAttentionFusion(nn.Module):
    """One shared query reads both branches, and what it reads from each is added to the other."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.out = _conv(2 * width, width), _conv(2 * width, width)
        self.keys, self.values = (nn.ModuleList(_conv(width, width) for _ in range(2)) for _ in range(2))

    def forward(self, spatial: Tensor, spectral: Tensor) -> Tensor:
        queries = _tokens(self.query(torch.cat([spatial, spectral], dim=1)))
        read = [
            _attend(queries, _tokens(key(branch)), _tokens(value(branch)))
            for branch, key, value in zip((spatial, spectral), self.keys, self.values, strict=True)
        ]
        from_spatial, from_spectral = (
            tokens[:, 0].unflatten(1, spatial.shape[2:]).permute(0, 3, 1, 2) for tokens in read
        )
        return self.out(torch.cat([spectral + from_spatial, spatial + from_spectral], dim=1))


def _tokens(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).flatten(1, 2)[:, None].contiguous()


def _attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    if queries.device.type == "cpu" and queries.dtype == torch.bfloat16:  # There the fused kernel is slower.
        return ((queries * queries.shape[-1] ** -0.5) @ keys.mT).softmax(-1) @ values
    return F.scaled_dot_product_attention(queries, keys, values)
