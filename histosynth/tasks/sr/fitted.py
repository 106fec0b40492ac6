"""Super-resolution that is fitted in one go, on seeded patches."""

import itertools
from collections.abc import Iterator
from typing import Any

from torch import Tensor

from data_modules.base import ImageDataModule
from data_modules.batches import Batch
from data_modules.errors import UserError, require_positive
from histosynth.hardware import full_precision
from histosynth.nn.pixels import to_unit
from histosynth.tasks.randomness import reseed
from histosynth.tasks.sr.base import SuperResolution
from histosynth.tasks.sr.luma import gather

_FEWEST_PATCHES_PER_CROP = 8


class FittedSR(SuperResolution):
    """The first step is the whole fit. Every rank fits the same patches, so none has anything to exchange.

    The generator has `examples` and `smallest_crop` as `LumaBlocks` does, and `fit`, which fills its buffers.
    """

    generator: Any

    def __init__(self, patches: int) -> None:
        super().__init__()
        require_positive(patches=patches)
        self.patches = patches

    def load_for_training(self, data: ImageDataModule) -> None:
        if (data.crop or 0) < (smallest := self.generator.smallest_crop):
            raise UserError(f"This method needs --data.crop {smallest} or more.")
        self._crops = data.training_batches()  # No trainer is attached yet, so these are not shared out.

    def training_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor]:
        if self.global_step == 0:
            reseed(self.device, self.seed, "patches")
            with full_precision(self.device):
                self.generator.fit(*gather(self._examples(), self.patches))
        return super().training_step(batch, batch_idx)

    def _examples(self) -> Iterator[tuple[Tensor, Tensor]]:
        for batch in itertools.islice(self._crops, 1 + self.patches // (_FEWEST_PATCHES_PER_CROP * self._crops.size)):
            yield self.generator.examples(to_unit(self.whole_blocks(batch["image"]).to(self.device)))
