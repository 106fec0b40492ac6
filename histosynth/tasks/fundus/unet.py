"""A light U-Net (Ronneberger et al. 2015)."""

import itertools
from collections.abc import Sequence

from torch import Tensor, nn

from data_modules.errors import UserError
from histosynth.nn.layers import enlarge, he_conv


def _activated(*layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(*(part for layer in layers for part in (layer, nn.LeakyReLU(0.1, inplace=True))))


class UNet(nn.Module):
    """It has no normalisation, so crops and whole images are treated alike. Each further width halves the side."""

    def __init__(self, inputs: int, outputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        if not 0 < len(widths) <= 5 or min(widths) < 1:
            raise UserError(f"A U-Net takes one to five positive widths, not {list(widths)}.")
        pairs = list(itertools.pairwise(widths))
        self.stem = _activated(he_conv(inputs, widths[0]))
        self.downs = nn.ModuleList(_activated(he_conv(a, b, stride=2), he_conv(b, b)) for a, b in pairs)
        self.narrowings = nn.ModuleList(he_conv(b, a, 1, gain=0.7) for a, b in reversed(pairs))
        self.ups = nn.ModuleList(_activated(he_conv(a, a, gain=0.7)) for a, _ in reversed(pairs))
        self.head = he_conv(widths[0], outputs, gain=0.1)

    def forward(self, images: Tensor) -> Tensor:
        skips = [self.stem(images)]
        for down in self.downs:
            skips.append(down(skips[-1]))
        maps = skips.pop()
        for narrow, up in zip(self.narrowings, self.ups, strict=True):
            maps = up(enlarge(narrow(maps)) + skips.pop())
        return self.head(maps).float()
