"""What the callbacks share."""

from collections.abc import Mapping
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer


class StepEndCallback(Callback):
    """Adds a hook for the moment when a step is wholly over, its validation included."""

    _pending = False

    def on_step_end(self, trainer: Trainer, final: bool) -> None:
        """Called once per step. `final` marks the last one."""

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, *args: Any) -> None:
        if self._pending:
            self.on_step_end(trainer, final=False)
        self._pending = True

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._pending:
            self.on_step_end(trainer, final=True)
        self._pending = False


def record(trainer: Trainer, values: Mapping[str, float]) -> None:
    """Log values at the current step, and offer them to callbacks such as early stopping."""
    trainer.callback_metrics.update({name: torch.tensor(value, dtype=torch.float64) for name, value in values.items()})
    for logger in trainer.loggers:
        logger.log_metrics(dict(values), trainer.global_step)


def is_log_step(trainer: Trainer) -> bool:
    """Whether the step that just finished is logged. The last one always is."""
    every = trainer.log_every_n_steps  # type: ignore[attr-defined]
    return (every > 0 and trainer.global_step % every == 0) or trainer.global_step == trainer.max_steps
