"""Progress in steps."""

from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from data_modules.parallel import progress


class Progress(Callback):
    """One bar for the whole run, with the latest value of the score that chooses the best checkpoint."""

    def __init__(self, monitor: str) -> None:
        self._monitor = monitor
        self._bar: Any = None

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        total = trainer.max_steps if trainer.max_steps > 0 else None
        self._bar = progress(None, "Training", total=total, initial=trainer.global_step, unit="step")

    def on_train_batch_end(self, *args: Any) -> None:
        self._bar.update()

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if (score := trainer.callback_metrics.get(self._monitor)) is not None:
            self._bar.set_postfix_str(f"{self._monitor} {score:.4g}", refresh=False)

    def on_train_end(self, *args: Any) -> None:
        if self._bar is not None:
            self._bar.close()

    def on_exception(self, *args: Any) -> None:
        self.on_train_end()
