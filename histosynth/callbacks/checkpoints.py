"""When checkpoints are written."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint

from data_modules.errors import Stopped, require_positive
from histosynth.callbacks.base import StepEndCallback
from histosynth.callbacks.logger import RunLogger
from histosynth.callbacks.losses import Losses
from histosynth.callbacks.stopping import StopRequests
from histosynth.tasks import Task
from histosynth.tasks.clock import drop_signal_broadcast


@dataclass
class CheckpointOptions:
    """When to write last.ckpt, besides after each validation, at the end, and on SIGTERM.

    Args:
        every_steps: After every so many steps.
        every_seconds: When this long has passed since the last one.
    """

    every_steps: int | None = None
    every_seconds: float | None = 300

    def __post_init__(self) -> None:
        require_positive(every_steps=self.every_steps, every_seconds=self.every_seconds)


class Checkpoints(StepEndCallback, Checkpoint):
    """Closes each step: its log row, then `best.ckpt`, then `last.ckpt`.

    In that order a kill at any moment loses nothing that resuming from `last.ckpt` does not write again.

    Args:
        header: What else each checkpoint must carry.
    """

    def __init__(
        self, folder: Path, options: CheckpointOptions, monitor: str, losses: Losses, header: dict[str, Any]
    ) -> None:
        self.folder, self.options, self.monitor, self._losses, self._header = folder, options, monitor, losses, header
        self._requests = StopRequests()
        self._best: dict[str, float] = {}  # By phase.
        self._score: float | None = None
        self._saved_at = time.monotonic()

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        drop_signal_broadcast(trainer)
        self._requests.start(trainer.world_size)
        self._saved_at = time.monotonic()
        if not trainer.strategy.broadcast((self.folder / "best.ckpt").exists()):
            self._best = {}  # The run goes on in a new folder.

    def on_train_batch_end(self, trainer: Trainer, *args: Any) -> None:
        if trainer.global_step == trainer.max_steps:
            trainer.should_stop = True  # Makes Lightning validate the final weights.

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.sanity_checking:
            self._score = float(trainer.callback_metrics[self.monitor])

    def on_step_end(self, trainer: Trainer, final: bool) -> None:
        step, options = trainer.global_step, self.options
        records = self._records_broken(cast(Task, trainer.lightning_module), step)
        RunLogger.of(trainer).commit(step, best=bool(records))
        overdue = options.every_seconds is not None and time.monotonic() - self._saved_at >= options.every_seconds
        signal_number, overdue = self._requests.agree(overdue)
        counted = options.every_steps is not None and step % options.every_steps == 0
        if final or signal_number or overdue or counted or self._score is not None:
            self._losses.require_finite(trainer, weights=True)
            for name in [*records, "last"]:
                trainer.save_checkpoint(self.folder / f"{name}.ckpt", weights_only=False)
            self._saved_at, self._score = time.monotonic(), None
        if signal_number and not final:
            message = f"Stopped and saved at step {step}. Continue with: histosynth resume {self.folder.parent}"
            raise Stopped(message, signal_number)

    def _records_broken(self, task: Task, step: int) -> list[str]:
        if self._score is None:
            return []
        phase = task.early_phase(step) or "best"
        # A KID below zero is sampling noise, which must not let an early checkpoint beat a later one.
        score = max(self._score, 0) if task.monitor[0] == "kid" else self._score
        merit = score if task.monitor[1] == "max" else -score
        if merit < self._best.get(phase, -float("inf")):
            return []
        self._best[phase] = merit
        return sorted({phase, "best"})

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        super().on_train_end(trainer, pl_module)
        self._requests.finish()

    def on_exception(self, *args: Any) -> None:
        self._requests.finish()

    def on_save_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(self._header)

    def state_dict(self) -> dict[str, Any]:
        return {"best": self._best}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._best = state_dict["best"]
