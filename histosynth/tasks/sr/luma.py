"""The frame of the classical methods: they add detail to the luminance of the bicubic enlargement."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from histosynth.hardware import full_precision
from histosynth.tasks.sr.resize import BicubicBlocks, reduce

_BORDER, _PATCHES_PER_CROP = 2, 64  # A crop's outermost reduced pixels differ from those of the whole image.


def luminance(images: Tensor) -> Tensor:
    """BT.601, as one channel. Adding the same amount to red, green and blue changes it alone."""
    return 0.299 * images[:, :1] + 0.587 * images[:, 1:2] + 0.114 * images[:, 2:3]


def reflected(images: Tensor, margin: int) -> Tensor:
    """Pad by reflection, however small the images are."""
    for axis in (2, 3):
        last = images.shape[axis] - 1
        places = torch.arange(-margin, last + 1 + margin, device=images.device).abs()
        images = images.index_select(axis, (last - (last - places).abs()).clamp(min=0))
    return images


def random_patches(maps: Tensor, side: int, places: Tensor) -> Tensor:
    """One row for each of `places`, which gives an image and a centre's row and column."""
    image, row, column = places[..., None, None].unbind(1)
    offsets = torch.arange(side, device=maps.device) - side // 2
    return maps[image, :, row + offsets[:, None], column + offsets].movedim(-1, 1).flatten(1)


def random_places(maps: Tensor, margin: int, each: int = _PATCHES_PER_CROP) -> Tensor:
    """`each` centres in every image, at least `margin` from its edges."""
    count = len(maps) * each
    centres = [torch.randint(margin, length - margin, (count,), device=maps.device) for length in maps.shape[2:]]
    return torch.stack([torch.arange(count, device=maps.device) // each, *centres], dim=1)


class LumaBlocks(nn.Module):
    """From the `side` by `side` neighbourhood of each input pixel, predicts what bicubic misses under it."""

    def __init__(self, side: int, scale: int) -> None:
        super().__init__()
        self.side, self.scale, self.bicubic = side, scale, BicubicBlocks(scale)

    @property
    def smallest_crop(self) -> int:
        return (self.side + 2 * _BORDER) * self.scale

    def predict(self, luma: Tensor) -> Tensor:
        """A channel for each pixel of a block, wherever a whole neighbourhood fits."""
        raise NotImplementedError

    def forward(self, low: Tensor) -> Tensor:
        with full_precision(low.device):
            detail = self.predict(reflected(luminance(low), self.side // 2))
        return F.pixel_shuffle(self.bicubic(low) + detail.repeat(1, 3, 1, 1), self.scale)

    def examples(self, high: Tensor) -> tuple[Tensor, Tensor]:
        """Random neighbourhoods of crops in [0, 1], and the blocks to predict from them, one in each row."""
        with full_precision(high.device):
            low = reduce(high, self.scale)
            missed = luminance(high - F.pixel_shuffle(self.bicubic(low), self.scale))
        places = random_places(low, self.side // 2 + _BORDER)
        return random_patches(luminance(low), self.side, places), random_patches(
            F.pixel_unshuffle(missed, self.scale), 1, places
        )


def gather(examples: Iterator[tuple[Tensor, Tensor]], count: int) -> tuple[Tensor, Tensor]:
    """The first `count` rows of batches of examples, or all if there are fewer."""
    batches, rows = [], 0
    for batch in examples:
        batches.append(batch)
        if (rows := rows + len(batch[0])) >= count:
            break
    inputs, targets = (torch.cat(part)[:count] for part in zip(*batches, strict=True))
    return inputs, targets
