"""Handing training batches to Lightning, through worker processes where those pay."""

import itertools
import signal
from collections.abc import Iterator

import cv2
from lightning import Trainer
from torch.utils.data import DataLoader

from data_modules.batches import Batch, TrainingBatches
from data_modules.parallel import core_count


class _Steps:
    """Counts on from the current step, without end."""

    def __init__(self, trainer: Trainer | None) -> None:
        self._trainer = trainer

    def __iter__(self) -> Iterator[int]:
        return itertools.count(self._trainer.global_step if self._trainer else 0)


def training_loader(batches: TrainingBatches, trainer: Trainer | None, workers: int | None) -> DataLoader[Batch]:
    """With `workers` as None, a CPU gets none and each GPU up to four."""
    on_gpu = trainer is not None and trainer.strategy.root_device.type == "cuda"
    if workers is None:
        workers = min(4, core_count() // trainer.num_devices) if trainer and on_gpu else 0
    return DataLoader(
        batches,
        batch_size=None,
        sampler=_Steps(trainer),
        num_workers=workers,
        persistent_workers=workers > 0,
        pin_memory=on_gpu,
        worker_init_fn=_prepare_worker,
    )


def _prepare_worker(worker: int) -> None:
    cv2.setNumThreads(0)
    # Schedulers and terminals signal every process of a job. Workers must outlive that, so that the run can save.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
