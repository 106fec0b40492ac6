"""The networks of `sr/srcnn` and `sr/autoencoder`. Both work on the bicubic enlargement."""

import itertools

from torch import Tensor, nn
from torch.nn import functional as F

from data_modules.errors import require_positive
from histosynth.tasks.sr.resize import BicubicBlocks


class SRCNN(nn.Sequential):
    """Three layers, 9-5-5 (Dong et al. 2016).

    Args:
        width: Channels of the first. The second has half as many.
        scale: The factor.
    """

    def __init__(self, width: int = 64, scale: int = 4) -> None:
        require_positive(width=width // 2, scale=scale)
        shapes = (3, width, 9), (width, width // 2, 5), (width // 2, 3, 5)
        first, second, last = (nn.Conv2d(*shape, padding=shape[2] // 2, padding_mode="replicate") for shape in shapes)
        super().__init__(
            BicubicBlocks(scale), nn.PixelShuffle(scale), first, nn.ReLU(True), second, nn.ReLU(True), last
        )


def _convs(*widths: int, stride: int = 1) -> nn.Sequential:
    convs = (nn.Conv2d(*pair, 3, 1 if at else stride, 1) for at, pair in enumerate(itertools.pairwise(widths)))
    return nn.Sequential(*(part for conv in convs for part in (conv, nn.ReLU(inplace=True))))


class Autoencoder(nn.Module):
    """Two halvings and two doublings, with skips. It predicts what bicubic enlargement misses.

    Args:
        width: Channels at full size. They double with each halving.
        scale: The factor.
    """

    def __init__(self, width: int = 64, scale: int = 4) -> None:
        super().__init__()
        require_positive(width=width, scale=scale)
        one, two, four = width, 2 * width, 4 * width
        self.bicubic = nn.Sequential(BicubicBlocks(scale), nn.PixelShuffle(scale))
        self.downs = nn.ModuleList([_convs(3, one, one), _convs(one, two, two, stride=2), _convs(two, four, stride=2)])
        self.ups = nn.ModuleList([_convs(four, two, two), _convs(two, one, one)])
        self.last = nn.Conv2d(width, 3, 3, padding=1)
        for weight in self.last.parameters():
            nn.init.zeros_(weight)

    def forward(self, low: Tensor) -> Tensor:
        skips = [self.bicubic(low)]
        for down in self.downs:
            skips.append(down(skips[-1]))
        maps = skips.pop()
        for up in self.ups:
            skip = skips.pop()
            maps = up(F.interpolate(maps, scale_factor=2)[..., : skip.shape[2], : skip.shape[3]]) + skip
        return skips.pop() + self.last(maps)
