"""What all super-resolution models share."""

import copy
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from data_modules.base import ImageDataModule
from data_modules.batches import Batch
from data_modules.errors import UserError, require_positive
from histosynth.nn.pixels import from_unit, to_unit
from histosynth.nn.tiling import measure_reach, tiled_bands
from histosynth.tasks.base import Task
from histosynth.tasks.sr.resize import Enlarge, reduce

_SCORING_TILE, _PROBE_SIDE = 512, 16


class SuperResolution(Task):
    """Trains and scores a generator that maps RGB in [0, 1] to RGB in [0, 1], a whole number of times larger.

    Each image is the target. Its input is made here, so any data set of images will do.
    """

    kind = "sr"
    monitor = ("psnr", "max")

    @cached_property
    def scale(self) -> int:
        """The generator's factor, found by running it."""
        probe = copy.deepcopy(self.generator).cpu().eval()
        with torch.no_grad():
            _, channels, height, width = probe(torch.zeros(1, 3, _PROBE_SIDE, _PROBE_SIDE)).shape
        if channels != 3 or height != width or height % _PROBE_SIDE:
            raise UserError(
                f"The generator must enlarge RGB by a whole factor, but made {channels}x{height}x{width} "
                f"from 3x{_PROBE_SIDE}x{_PROBE_SIDE}."
            )
        return height // _PROBE_SIDE

    @cached_property
    def reach(self) -> int | None:
        """How many input pixels away an output pixel can see, or None if it sees the whole image."""
        return measure_reach(self.final_generator, self.scale)

    def check_data(self, data: ImageDataModule) -> None:
        super().check_data(data)
        if (data.crop or self.scale) < self.scale or (data.eval_crop or self.scale) < self.scale:
            raise UserError(f"--data.crop and --data.eval_crop must be at least the factor, {self.scale}.")
        for split in data.splits:
            data.require_side(self.scale, f"Enlarging {self.scale} times", split)

    def prepare(self, batch: Batch) -> Batch:
        high = to_unit(self.whole_blocks(batch["image"]))
        return {"high": high, "low": reduce(high, self.scale)}

    def outputs(self, batch: Batch) -> dict[str, Tensor]:
        low = reduce(to_unit(self.whole_blocks(batch["image"])), self.scale)
        whole = self.reach is None
        bands = tiled_bands(
            self.final_generator, low, max(low.shape) if whole else _SCORING_TILE, self.reach or 0, self.scale
        )
        return {
            "bicubic": from_unit(Enlarge(self.scale)(low)),
            "generated": torch.cat([from_unit(band) for band in bands], dim=-2),
            "truth": self.whole_blocks(batch["image"]),
        }

    def protocol(self) -> dict[str, Any]:
        return {"scale": self.scale, "resizing": "antialiased bicubic (a = -0.5), rounded to 8 bits"}

    def whole_blocks(self, images: Tensor) -> Tensor:
        """The RGB channels, cut to a multiple of the factor."""
        height, width = (length - length % self.scale for length in images.shape[-2:])
        return images[:, :3, :height, :width]


class Bicubic(SuperResolution):
    """Bicubic enlargement, which has nothing to learn.

    Args:
        scale: The factor.
    """

    def __init__(self, scale: int = 4) -> None:
        super().__init__()
        require_positive(scale=scale)
        self.set_generator(Enlarge(scale))
