"""The frame of every score callback."""

from typing import Any, cast

from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor

from data_modules.base import ImageDataModule
from data_modules.batches import Batch
from data_modules.image_set import ImageSet
from histosynth.callbacks.base import record
from histosynth.hardware import full_precision
from histosynth.metrics.results import Results
from histosynth.tasks import Task


class Scorer(Callback):
    """Scores a task's outputs in the same way for validation and test. All ranks run it; `results` is the latest."""

    task: Task
    data: ImageDataModule
    split: str

    def __init__(self) -> None:
        self.results = Results()

    def images(self, split: str, domain: str) -> ImageSet:
        return self.data.splits[split].domains[domain]

    def start(self) -> None:
        """Get ready for a pass over `self.split`."""

    def update(self, batch: Batch, outputs: dict[str, Tensor]) -> None:
        """Take in one batch."""

    def finish(self) -> Results:
        """Gather the ranks' shares and score them."""
        raise NotImplementedError

    def on_validation_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.task, self.data = cast(Task, pl_module), trainer.datamodule  # type: ignore[attr-defined]
        self.split = "test" if trainer.testing else "val"
        with full_precision(pl_module.device):
            self.start()

    def on_validation_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Batch, *args: Any
    ) -> None:
        if batch:
            with full_precision(pl_module.device):
                self.update(batch, outputs)

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        with full_precision(pl_module.device):
            self.results = self.finish()
        if self.split == "val" and not trainer.sanity_checking:
            record(trainer, {f"val/{name}": score for name, score in self.results.scores.items()})

    on_test_epoch_start = on_validation_epoch_start
    on_test_batch_end = on_validation_batch_end  # type: ignore[assignment]
    on_test_epoch_end = on_validation_epoch_end
