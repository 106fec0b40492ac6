"""Picture grids from fixed inputs, over time."""

from pathlib import Path
from typing import cast

import numpy as np
from lightning.pytorch import Callback, LightningModule, Trainer

from data_modules.base import ImageDataModule
from data_modules.batches import Batch, centre_crop
from data_modules.png import write_png
from data_modules.subsets import evenly_spread
from data_modules.tensors import to_tensor
from histosynth.callbacks.logger import RunLogger
from histosynth.callbacks.sheets import picture_sheet
from histosynth.hardware import full_precision
from histosynth.tasks import Task

_LARGEST_SIDE, _SHEET_WIDTH, _MOST_COLUMNS = 256, 1024, 10


class SampleGrids(Callback):
    """Draws the task's preview of the same few validation images at every validation."""

    def __init__(self, folder: Path, data: ImageDataModule) -> None:
        self._folder, self._inputs = folder, _fixed_inputs(data)

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.sanity_checking or not trainer.is_global_zero:
            return
        with full_precision(pl_module.device):
            rows = cast(Task, pl_module).preview({key: x.to(pl_module.device) for key, x in self._inputs.items()})
        sheet = picture_sheet(rows)
        write_png(self._folder / f"step_{trainer.global_step:07d}.png", sheet)
        RunLogger.of(trainer).log_picture("val/samples", sheet)


def _fixed_inputs(data: ImageDataModule) -> Batch:
    inputs = {}
    for domain, images in data.splits["val"].domains.items():
        side = data.eval_crop or min(_LARGEST_SIDE, int(images.shapes[:, :2].min()))
        spread = evenly_spread(len(images), min(_MOST_COLUMNS, max(2, _SHEET_WIDTH // side)))
        inputs[domain] = to_tensor(np.stack([centre_crop(images[at], side) for at in spread]))
    return inputs
