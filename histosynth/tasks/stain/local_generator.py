"""The generator of `stain/fast`."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from histosynth.hardware import full_precision
from histosynth.nn.layers import enlarge, he_conv
from histosynth.tasks.stain.layers import RGBTranslator

_RESIDUAL_GAIN = 0.25


class _Block(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(he_conv(width, width), nn.LeakyReLU(0.2, inplace=True), he_conv(width, width, gain=0.3))

    def forward(self, maps: Tensor) -> Tensor:
        return maps + super().forward(maps)


class LocalTranslator(RGBTranslator):
    """A small U-Net with no normalisation: each pixel depends on its neighbourhood alone, so tiles agree exactly.

    It starts as the identity, and learns a colour matrix and a residual.
    """

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        self.widths = [width, 2 * width, 4 * width]
        sizes = zip([3, *self.widths], self.widths, (1, 2, 2), strict=False)
        self.encoder = nn.ModuleList(
            nn.Sequential(he_conv(a, b, 3, stride), nn.LeakyReLU(0.2)) for a, b, stride in sizes
        )
        self.blocks = nn.Sequential(*(_Block(4 * width) for _ in range(blocks)))
        self.narrowings = nn.ModuleList(he_conv(2 * channels, channels, 1, gain=0.5) for channels in (2 * width, width))
        self.decoder = nn.ModuleList(he_conv(channels, channels) for channels in (2 * width, width))
        self.residual, self.recolour = he_conv(width, 3, gain=0), he_conv(3, 3, 1, gain=0)

    def encode(self, rgb: Tensor) -> list[Tensor]:
        """Maps at full, half and quarter size."""
        maps = [(rgb * 255 - 176) / 64]  # On this scale every 8-bit level is exact in bf16.
        for layer in self.encoder:
            maps.append(layer(maps[-1]))
        return maps[1:]

    def decode(self, rgb: Tensor, encoded: list[Tensor]) -> Tensor:
        maps = self.blocks(encoded[-1])
        for narrowing, layer, skip in zip(self.narrowings, self.decoder, encoded[-2::-1], strict=True):
            maps = F.leaky_relu(layer(enlarge(narrowing(maps)) + skip), 0.2)
        residual = self.residual(maps)
        with full_precision(rgb.device):
            return torch.add(rgb + self.recolour(4 * (1 - rgb)), residual, alpha=_RESIDUAL_GAIN)

    def translate(self, rgb: Tensor) -> Tensor:
        return self.decode(rgb, self.encode(rgb))
