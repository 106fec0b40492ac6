"""The generator of `synthesis/fast`."""

import itertools
import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from histosynth.nn.layers import enlarge, he_conv
from histosynth.tasks.synthesis.mapping import Mapping

_LATENT, _STYLE, _LAYOUT_CHANNELS, _NOISE_CHANNELS = 64, 128, 16, 4
_OUTPUT_GAIN, _TISSUE_COLOUR = 0.4, (0.4, 0.1, 0.4)
_MAPPING_RATE, _STYLE_GAIN = 8.0, 0.2  # The style starts faint and learns as fast as the convolutions.


class _Stage(nn.Module):
    """Adds the style and a fresh noise map, then applies a residual block."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.style = nn.BatchNorm2d(width), nn.Linear(_STYLE, width)
        self.noise = he_conv(_NOISE_CHANNELS, width, 1, gain=0.15)
        self.block = nn.Sequential(
            he_conv(width, width), nn.LeakyReLU(0.2, inplace=True), he_conv(width, width, gain=0.4)
        )

    def forward(self, maps: Tensor, styles: Tensor, noise: Tensor) -> Tensor:
        maps = self.norm(maps) + self.style(styles)[..., None, None] + self.noise(noise)
        return maps + self.block(maps)


class TextureGenerator(nn.Module):
    """Grows a patch from maps of noise, steered by one style for its stain and tissue type.

    Tissue has no fixed layout, so the network is convolutional throughout and has no learned constant to repeat.
    It enlarges bilinearly, which leaves no grid, and ends without a tanh, which would saturate and stop learning.
    """

    def __init__(self, size: int, widths: Sequence[int], classes: int) -> None:
        super().__init__()
        self.size = size
        self.sides = [math.ceil(size / 2 ** len(widths)) << stage for stage in range(len(widths))]
        self.noise_sides = [self.sides[0], *self.sides, 2 * self.sides[-1] + 4]
        channels = [_LAYOUT_CHANNELS, *[_NOISE_CHANNELS] * len(widths), 1]
        self.latent_parts = [
            _LATENT,
            *(count * side**2 for count, side in zip(channels, self.noise_sides, strict=True)),
        ]
        self.latent_size = sum(self.latent_parts)
        self.mapping = Mapping(_LATENT, _STYLE, depth=2, classes=classes, rate=_MAPPING_RATE)
        self.layout = he_conv(_LAYOUT_CHANNELS, widths[0])
        self.stages = nn.ModuleList(_Stage(width) for width in widths)
        self.narrowings = nn.ModuleList(he_conv(*pair, 1, gain=0.7) for pair in itertools.pairwise(widths))
        top = max(4, widths[-1] // 2)
        self.top = nn.Sequential(nn.BatchNorm2d(widths[-1], affine=False), he_conv(widths[-1], top))
        self.grain_gain = nn.Parameter(0.2 * torch.randn(top, 1, 1))
        self.to_rgb = he_conv(top, 3, gain=0.2)
        self.to_rgb.get_parameter("bias").data = self.to_rgb.weight.new_tensor(_TISSUE_COLOUR) / _OUTPUT_GAIN

    def forward(self, latents: Tensor, labels: Tensor | None = None, truncation: float = 1.0) -> Tensor:
        latent, *flat = latents.split(self.latent_parts, dim=1)
        layout, *noises, grain = (
            noise.unflatten(1, (side, side, -1)).permute(0, 3, 1, 2)
            for noise, side in zip(flat, self.noise_sides, strict=True)
        )
        styles, maps = _STYLE_GAIN * self.mapping(latent, labels, truncation), self.layout(layout)
        for index, (stage, noise) in enumerate(zip(self.stages, noises, strict=True)):
            maps = stage(enlarge(self.narrowings[index - 1](maps)) if index else maps, styles, noise)
        # A margin keeps the last layer's padding out of the picture. Without noise of its own, grain becomes hatching.
        maps = enlarge(F.pad(self.top(maps), [1] * 4, "replicate"))
        images = self.to_rgb(F.leaky_relu(maps.addcmul(grain.to(maps.dtype), self.grain_gain.to(maps.dtype)), 0.2))
        return _OUTPUT_GAIN * images[..., 2 : 2 + self.size, 2 : 2 + self.size].float()
