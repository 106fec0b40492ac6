"""Training speed and time."""

import time
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from data_modules.batches import Batch
from histosynth.callbacks.base import is_log_step, record


class Throughput(Callback):
    """Logs images per second over all ranks, and the seconds trained so far. Validation is left out of both."""

    def __init__(self) -> None:
        self._seconds = self._logged_seconds = 0.0
        self._images = 0
        self._since = time.perf_counter()

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._since = time.perf_counter()

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Batch, batch_idx: int
    ) -> None:
        self._images += len(next(iter(batch.values()))) * trainer.world_size
        now = time.perf_counter()
        self._seconds, self._since = self._seconds + now - self._since, now
        if is_log_step(trainer):
            rate = self._images / (self._seconds - self._logged_seconds)
            record(trainer, {"train/images_per_second": rate, "train/seconds": self._seconds})
            self._images, self._logged_seconds = 0, self._seconds

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.sanity_checking:
            record(trainer, {"train/seconds": self._seconds})
        self._since = time.perf_counter()

    def state_dict(self) -> dict[str, Any]:
        return {"seconds": self._seconds}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._seconds = self._logged_seconds = state_dict["seconds"]
