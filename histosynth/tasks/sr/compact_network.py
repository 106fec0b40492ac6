"""The network of `sr/fast`."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from data_modules.errors import require_positive
from histosynth.tasks.sr.resize import BicubicBlocks

_OUTPUT_GAIN = 0.04  # The residual is small; this lets the last layer learn at the rate of the others.


class CompactNetwork(nn.Module):
    """A plain chain of convolutions at the input's resolution, which predicts what bicubic enlargement misses.

    Both kinds of shortcut are folded into kernels, so nothing but the last shuffle runs at full size: each layer's
    identity is part of its initial weights, and the bicubic enlargement is one fixed convolution.

    Args:
        width: Channels.
        depth: 3x3 layers between the first and the last.
        scale: The factor.
    """

    def __init__(self, width: int = 64, depth: int = 16, scale: int = 4) -> None:
        super().__init__()
        require_positive(width=width, depth=depth, scale=scale)
        self.scale = scale
        layers: list[nn.Module] = [nn.Conv2d(3, width, 5, padding=2), nn.ReLU(inplace=True)]
        for _ in range(depth):
            layers += [_near_identity(width), nn.ReLU(inplace=True)]
        last = nn.Conv2d(width, 3 * scale**2, 3, padding=1)
        for weight in last.parameters():
            nn.init.zeros_(weight)
        self.layers = nn.Sequential(*layers, last)
        self.bicubic = BicubicBlocks(scale)

    def forward(self, low: Tensor) -> Tensor:
        residual = self.layers((low * 255 - 160) / 64)  # On this scale every 8-bit level is exact in bf16.
        return F.pixel_shuffle(self.bicubic(low).add_(residual, alpha=_OUTPUT_GAIN), self.scale)


def _near_identity(width: int) -> nn.Conv2d:
    layer = nn.Conv2d(width, width, 3, padding=1)
    with torch.no_grad():
        for weight in layer.parameters():
            weight.mul_(0.2)
        layer.weight.add_(nn.init.dirac_(torch.empty_like(layer.weight)))
    return layer
