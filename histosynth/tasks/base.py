"""The LightningModule that every model builds on."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Literal

import torch
from lightning.pytorch import LightningModule
from torch import Tensor, nn
from torch.optim import Optimizer

from data_modules.base import ImageDataModule
from data_modules.batches import Batch
from data_modules.errors import UserError
from histosynth.hardware import full_precision
from histosynth.nn.average import Average
from histosynth.nn.pretrained import Frozen
from histosynth.tasks.clock import set_clock, tick
from histosynth.tasks.randomness import reseed
from histosynth.tasks.step import StepOptions, Stepper, Update


class Task(LightningModule):
    """Wires networks and losses to the shared training step.

    A subclass builds all its networks in `__init__`, calls `set_generator`, and states its optimisers and updates.
    Anything that changes over a run must be a function of the step, or be in the `state_dict` or `rank_state`.
    """

    kind: ClassVar[str]
    """The task's name in recipes, such as `sr`."""
    monitor: ClassVar[tuple[str, Literal["min", "max"]]]
    """The validation score that chooses `best.ckpt`, and its direction."""
    domains: ClassVar[frozenset[str]] = frozenset({"image"})
    """The keys that the data must give to images."""
    training_features: str | None = None
    """The timm model whose features a loss uses. It cannot also be the judge."""

    def __init__(self) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.average: Average | None = None
        self.seed = 0  # The run sets this and the next.
        self.step_options = StepOptions()
        self._restored_scalers: dict[str, Any] = {}

    # What a subclass defines.

    @classmethod
    def settings_from_data(cls, data: ImageDataModule, settings: dict[str, Any]) -> dict[str, Any]:
        """Constructor arguments that follow from the data. They are stored with the run, like the given `settings`."""
        return {}

    def check_data(self, data: ImageDataModule) -> None:
        """Raise a `UserError` if the opened data does not suit the model. A subclass may first set its crops."""
        for images in data.splits.values():
            if images.domains.keys() != self.domains:
                raise UserError(f"--data {type(data).__name__} does not suit a {self.kind} model.")
        if "train" in data.splits:
            data.check_training_sizes()

    def load_for_training(self, data: ImageDataModule) -> None:
        """Load what only training needs, before the run starts."""
        for part in self.modules():
            if isinstance(part, Frozen):
                part.load()

    def build_optimizers(self) -> dict[str, Optimizer]:
        """The optimisers by name."""
        return {}

    def prepare(self, batch: Batch) -> Batch:
        """Turn a micro-batch of uint8 images into what the losses need."""
        return batch

    def updates(self, step: int) -> Sequence[Update]:
        """What to optimise, in order, after `step` finished steps."""
        return ()

    def rate_factor(self, step: int) -> float:
        """The multiplier of every learning rate."""
        return 1.0

    def early_phase(self, step: int) -> str | None:
        """The name of the preparatory phase that produced the weights after `step` steps, if one did.

        Such a phase's best weights are kept under that name, and never compete with the final phase's.
        """
        return None

    def outputs(self, batch: Batch) -> dict[str, Tensor]:
        """The uint8 images to score: `generated`, and where they exist its `truth` and a named reference."""
        raise NotImplementedError

    def preview(self, batch: Batch) -> dict[str, Tensor]:
        """The labelled rows of a sample grid."""
        return self.outputs(batch)

    def protocol(self) -> dict[str, Any]:
        """How the scored images were made."""
        return {}

    def rank_state(self) -> dict[str, Any]:
        """Plain values and CPU tensors that differ between ranks, such as a replay buffer, for the checkpoint."""
        return {}

    def load_rank_state(self, state: dict[str, Any]) -> None:
        """Restore what `rank_state` returned."""

    # What it gets.

    def set_generator(self, generator: nn.Module, average_power: float | None = None, average_decay: float = 1) -> None:
        """Register the network that makes images, with an average of its weights unless `average_power` is None."""
        self.generator = generator
        if average_power is not None:
            self.average = Average(generator, average_power, average_decay)

    @property
    def final_generator(self) -> nn.Module:
        """The network that is scored and applied."""
        return self.average.network if self.average else self.generator

    def adam(self, weights: Iterable[nn.Parameter], lr: float, betas: tuple[float, float] = (0.9, 0.999)) -> Optimizer:
        """Adam in one kernel."""
        return torch.optim.Adam(weights, lr, betas, fused=self.device.type != "meta")

    def configure_optimizers(self) -> list[Optimizer]:
        optimizers = self.build_optimizers()
        self.stepper = Stepper(self, optimizers, self.step_options)
        for name, scaler in self.stepper.scalers.items():
            if name in self._restored_scalers:
                scaler.load_state_dict(self._restored_scalers[name])
        # Restoring a checkpoint would bring back its rates and betas, and silently undo a changed setting.
        for optimizer in optimizers.values():
            optimizer.register_load_state_dict_pre_hook(_keep_settings)
        return list(optimizers.values())

    def training_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor]:
        step = self.global_step
        reseed(self.device, self.seed, self.global_rank, step)
        parts = zip(*(tensor.chunk(self.step_options.micro_batches) for tensor in batch.values()), strict=True)
        micro_batches = [self.prepare(dict(zip(batch, part, strict=True))) for part in parts]
        self.stepper.scale_rates(self.rate_factor(step))
        losses: dict[str, Tensor] = {}
        for update in self.updates(step):
            if step % update.every == 0:
                losses |= self.stepper.apply(update, micro_batches)
        if self.average:
            self.average.update(self.generator, step + 1)
        tick(self.trainer)
        return losses

    def validation_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor]:
        with full_precision(self.device):
            return self.outputs(batch) if batch else {}

    def test_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor]:
        return self.validation_step(batch, batch_idx)

    def on_validation_start(self) -> None:
        # Each rank has its own running statistics. All score with the first rank's, which are the ones saved.
        if self.trainer.world_size > 1:
            for buffer in self.buffers():
                torch.distributed.broadcast(buffer, src=0)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        del checkpoint["loops"]
        checkpoint["rank_states"] = [self.rank_state()] * self.trainer.world_size
        if self.trainer.world_size > 1:
            torch.distributed.all_gather_object(checkpoint["rank_states"], checkpoint["rank_states"][0])
        checkpoint["optimizer_types"] = [type(optimizer).__name__ for optimizer in self.stepper.optimizers.values()]
        checkpoint["scalers"] = {name: scaler.state_dict() for name, scaler in self.stepper.scalers.items()}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        set_clock(self.trainer, checkpoint["global_step"])
        self._restored_scalers = checkpoint["scalers"]
        self.load_rank_state(checkpoint["rank_states"][self.global_rank % len(checkpoint["rank_states"])])


def _keep_settings(optimizer: Optimizer, state: dict[str, Any]) -> dict[str, Any]:
    groups = zip(optimizer.param_groups, state["param_groups"], strict=True)
    return state | {"param_groups": [fresh | {"params": stored["params"]} for fresh, stored in groups]}
