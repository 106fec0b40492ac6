"""The one optimiser update that every task's training step is made of."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.strategies import ParallelStrategy
from torch import Tensor
from torch.optim import Optimizer

from data_modules.batches import Batch
from histosynth.hardware import no_autocast


@dataclass(frozen=True)
class Update:
    """One move of one optimiser.

    Attributes:
        optimizer: Its name in `Task.build_optimizers`. The other optimisers' weights are frozen meanwhile.
        loss: Maps a micro-batch to named, weighted terms, each a mean over the images. Their sum is minimised, and
            each is logged. It may leave detached tensors in the micro-batch for later updates of the same step.
        every: Make it lazy: run on every nth step only, with n times the weight.
        clip_norm: Clip the gradient to this norm, unless `--trainer.gradient_clip_val` is set.
        fp32: Compute the loss without autocast, as gradient penalties need.
    """

    optimizer: str
    loss: Callable[[Batch], Mapping[str, Tensor]]
    every: int = 1
    clip_norm: float | None = None
    fp32: bool = False


@dataclass(frozen=True)
class StepOptions:
    """The Trainer flags that Lightning refuses under manual optimisation, and that we carry out."""

    micro_batches: int = 1
    clip: float | None = None
    clip_by_value: bool = False


class Stepper:
    """Applies updates, with accumulation, clipping, loss scaling and gradient exchange in the right order."""

    def __init__(self, module: LightningModule, optimizers: Mapping[str, Optimizer], options: StepOptions) -> None:
        self.module, self.optimizers, self.options = module, optimizers, options
        self._weights = {
            name: [weight for group in optimizer.param_groups for weight in group["params"] if weight.requires_grad]
            for name, optimizer in optimizers.items()
        }
        self._rates = [group["lr"] for group in self._groups()]
        # In fp16 each optimiser has its own scale, so that one network's overflow does not starve another.
        shared = getattr(module.trainer.precision_plugin, "scaler", None)
        self.scalers: dict[str, torch.amp.GradScaler] = {name: copy.deepcopy(shared) for name in optimizers if shared}

    def _groups(self) -> list[dict[str, Any]]:
        return [group for optimizer in self.optimizers.values() for group in optimizer.param_groups]

    def scale_rates(self, factor: float) -> None:
        for group, rate in zip(self._groups(), self._rates, strict=True):
            group["lr"] = rate * factor

    def apply(self, update: Update, micro_batches: Sequence[Batch]) -> dict[str, Tensor]:
        """Move one optimiser. Return the loss terms, averaged over the micro-batches."""
        optimizer, scaler = self.optimizers[update.optimizer], self.scalers.get(update.optimizer)
        if scaler:
            self.module.trainer.precision_plugin.scaler = scaler  # type: ignore[attr-defined]
        means: dict[str, Tensor] = {}
        with self._training_only(update.optimizer):
            for micro_batch in micro_batches:
                with self._exchanging_gradients(micro_batch is micro_batches[-1]):
                    with no_autocast(self.module.device) if update.fp32 else nullcontext():
                        terms = {name: term.float() for name, term in update.loss(micro_batch).items()}
                    loss = torch.stack(list(terms.values())).sum() * (update.every / len(micro_batches))
                    with no_autocast(self.module.device):
                        self.module.manual_backward(loss)  # A bare backward() would let the ranks drift apart.
                for name, term in terms.items():
                    means[name] = means.get(name, 0) + term.detach() / len(micro_batches)
        with no_autocast(self.module.device):
            if scaler:
                scaler.unscale_(optimizer)
            self._clip(update)
            if scaler:
                scaler.step(optimizer)  # Skipped after an overflow.
                scaler.update()
            else:
                optimizer.step()
        for weight in self._weights[update.optimizer]:
            weight.grad = None
        return means

    def _clip(self, update: Update) -> None:
        weights = self._weights[update.optimizer]
        if self.options.clip and self.options.clip_by_value:
            torch.nn.utils.clip_grad_value_(weights, self.options.clip)
        elif norm := self.options.clip or update.clip_norm:
            torch.nn.utils.clip_grad_norm_(weights, norm)

    @contextmanager
    def _training_only(self, name: str) -> Iterator[None]:
        own = {id(weight) for weight in self._weights[name]}
        others = [weight for weights in self._weights.values() for weight in weights if id(weight) not in own]
        for weight in others:
            weight.requires_grad_(False)
        try:
            yield
        finally:
            for weight in others:
                weight.requires_grad_(True)

    def _exchanging_gradients(self, exchange: bool) -> AbstractContextManager[Any]:
        strategy = self.module.trainer.strategy
        return (
            strategy.block_backward_sync() if isinstance(strategy, ParallelStrategy) and not exchange else nullcontext()
        )
