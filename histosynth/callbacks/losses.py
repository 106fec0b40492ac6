"""Logging the losses, and stopping when one is not finite."""

from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor

from data_modules.errors import UserError
from histosynth.callbacks.base import is_log_step, record


class Losses(Callback):
    """Logs each loss term, averaged over the ranks, and watches every step's for infinities and NaNs.

    The watch stays on the device, and is read only at logged steps and before anything is scored or saved.
    """

    def __init__(self) -> None:
        self._latest: dict[str, Tensor] = {}
        self._worst: dict[str, Tensor] = {}

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *args: Any) -> None:
        self._latest |= outputs
        for name, value in outputs.items():
            self._worst[name] = torch.maximum(self._worst.get(name, value), value.abs())  # NaN wins.
        if is_log_step(trainer) and self._latest:
            self.require_finite(trainer)
            means = trainer.strategy.reduce(torch.stack(list(self._latest.values())), reduce_op="mean")
            record(trainer, {f"train/{name}": mean for name, mean in zip(self._latest, means.tolist(), strict=True)})
            self._latest = {}

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.require_finite(trainer, weights=True)

    def require_finite(self, trainer: Trainer, weights: bool = False) -> None:
        """Stop all ranks if any has met a bad loss, or has bad `weights`. Every rank must call this."""
        module = trainer.lightning_module
        watched = {f"The loss `{name}`": value for name, value in self._worst.items()}
        if weights and (tensors := [t for t in module.state_dict().values() if t.is_floating_point() and t.numel()]):
            watched["A weight"] = torch.stack([tensor.sum(dtype=torch.float32) for tensor in tensors]).sum()
        if not watched:
            return
        faults = trainer.strategy.reduce((~torch.stack(list(watched.values())).isfinite()).float(), reduce_op="sum")
        for name, fault in zip(watched, faults.tolist(), strict=True):
            if fault:
                raise UserError(
                    f"{name} became infinite or NaN by step {trainer.global_step}. Training stopped, and the saved "
                    "checkpoints are from before that. Resume with a lower learning rate, --trainer.gradient_clip_val "
                    "or --trainer.precision 32."
                )
