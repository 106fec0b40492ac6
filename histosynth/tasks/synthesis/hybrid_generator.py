"""The generator of Liu et al. (2025), from its description, with gaps filled from StyleSwin (Zhang et al. 2022)."""

import itertools

import torch
from torch import Tensor, nn

from histosynth.hardware import no_autocast
from histosynth.nn.layers import enlarge
from histosynth.tasks.synthesis.filters import blurred_doubling
from histosynth.tasks.synthesis.mapping import Mapping
from histosynth.tasks.synthesis.spectral_fusion import CrossAttentionFusion, SpectralFilter
from histosynth.tasks.synthesis.window_attention import AttentionBlock, plain_linear

_FULL_WIDTH_STAGES, _NOISE_MAPS, _NARROWEST = 4, 4, 8


def stage_sides(size: int) -> list[int]:
    """Doublings from 4 or from 3, whichever ends nearer above `size`."""
    ladders = ([first << stage for stage in range(((size - 1) // first).bit_length() + 1)] for first in (3, 4))
    return min(ladders, key=lambda sides: sides[-1])


class _Stage(nn.Module):
    def __init__(self, width: int, style_width: int, side: int, window: int, varied: bool, fused: bool) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(AttentionBlock(width, style_width, side, window, varied) for _ in range(2))
        self.spectral = SpectralFilter(width, side) if fused else None
        self.fusion = CrossAttentionFusion(width) if fused else None

    def forward(self, maps: Tensor, styles: Tensor, noise: Tensor) -> Tensor:
        spatial = maps
        for block, block_noise in zip(self.blocks, noise.chunk(2, dim=3), strict=True):
            spatial = block(spatial, styles, block_noise)
        if not (self.spectral and self.fusion):
            return spatial
        return self.fusion(spatial.permute(0, 3, 1, 2), self.spectral(maps.permute(0, 3, 1, 2))).permute(0, 2, 3, 1)


class _Upsample(nn.Module):
    positions: Tensor

    def __init__(self, inputs: int, outputs: int, side: int) -> None:
        super().__init__()
        self.norm, self.linear = nn.LayerNorm(inputs), plain_linear(inputs, outputs, bias=False)
        self.position_gain = nn.Parameter(torch.zeros(1))
        angles = torch.outer(torch.arange(1.0, side + 1), 10_000 ** -torch.linspace(0, 1, outputs // 4))
        self.register_buffer("positions", torch.cat([angles.sin(), angles.cos()], dim=1), persistent=False)

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.linear(self.norm(enlarge(maps.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)))
        code = torch.cat(torch.broadcast_tensors(self.positions[None], self.positions[:, None]), dim=2)
        return maps + (self.position_gain * code).to(maps.dtype)


def _to_rgb(width: int) -> nn.Linear:
    layer = nn.Linear(width, 3)
    nn.init.xavier_normal_(layer.weight, gain=0.02)
    nn.init.zeros_(layer.bias)
    return layer


class HybridGenerator(nn.Module):
    """About 133 M parameters at 512 px and width 512. Sizes between two ladders are cut from the larger."""

    def __init__(self, size: int, width: int, classes: int, varied_windows: bool, fuse_up_to: int) -> None:
        super().__init__()
        self.size, self.sides = size, stage_sides(size)
        widths = [max(_NARROWEST, width >> max(0, stage + 1 - _FULL_WIDTH_STAGES)) for stage in range(len(self.sides))]
        self.latent_parts = [width, *(_NOISE_MAPS * side**2 for side in self.sides)]
        self.latent_size = sum(self.latent_parts)
        self.mapping = Mapping(width, width, depth=8, classes=classes, rate=0.01)
        self.constant = nn.Parameter(torch.randn(self.sides[0], self.sides[0], width))
        self.stages = nn.ModuleList(
            _Stage(channels, width, side, min(side, self.sides[1]), varied_windows, side <= fuse_up_to)
            for channels, side in zip(widths, self.sides, strict=True)
        )
        steps = zip(itertools.pairwise(widths), self.sides[1:], strict=True)
        self.upsamples = nn.ModuleList(_Upsample(*pair, side) for pair, side in steps)
        self.to_rgb = nn.ModuleList(_to_rgb(channels) for channels in [*widths[1:], widths[-1]])

    def forward(self, latents: Tensor, labels: Tensor | None = None, truncation: float = 1.0) -> Tensor:
        latent, *noises = latents.split(self.latent_parts, dim=1)
        styles = self.mapping(latent, labels, truncation)
        maps, image = self.constant.expand(latents.shape[0], -1, -1, -1), None
        for index, (stage, side, noise) in enumerate(zip(self.stages, self.sides, noises, strict=True)):
            maps = stage(maps, styles, noise.unflatten(1, (side, side, _NOISE_MAPS)))
            if index < len(self.upsamples):
                maps = self.upsamples[index](maps)
            rgb = self.to_rgb[index](maps).float().permute(0, 3, 1, 2)
            with no_autocast(maps.device):
                image = rgb if image is None else rgb + (image if image.shape == rgb.shape else blurred_doubling(image))
        assert image is not None
        return image[..., : self.size, : self.size]
