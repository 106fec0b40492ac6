"""A user's own task and callbacks, which the tests name in configs."""

import os
import signal
from pathlib import Path

import torch
from lightning.pytorch import Callback
from torch import nn

from histosynth.nn.adversarial import logistic_loss, r1_penalty
from histosynth.tasks import Update
from histosynth.tasks.sr import SuperResolution


class ToyGAN(SuperResolution):
    """Three optimisers, noise and a lazy penalty, with no layer that couples a batch."""

    def __init__(self, noise: float = 0.0, lr: float = 0.05, nan_at: int = -1, overflow_at: int = -1):
        super().__init__()
        self.noise, self.lr, self.nan_at, self.overflow_at = noise, lr, nan_at, overflow_at
        self.set_generator(nn.Sequential(nn.Conv2d(3, 12, 3, padding=1), nn.PixelShuffle(2)), average_power=2)
        self.critics = nn.ModuleList(nn.Sequential(nn.Conv2d(3, 4, 3, 2), nn.Tanh(), nn.Conv2d(4, 1, 1)) for _ in "ab")

    def build_optimizers(self):
        networks = {"generator": self.generator, "a": self.critics[0], "b": self.critics[1]}
        return {name: torch.optim.SGD(network.parameters(), self.lr) for name, network in networks.items()}

    def updates(self, step):
        return [
            Update("generator", self._generator_loss),
            Update("a", lambda batch: {"a": self._critic_loss(self.critics[0], batch)}),
            Update("b", lambda batch: {"b": self._critic_loss(self.critics[1], batch)}),
            Update("a", lambda batch: {"r1": r1_penalty(self.critics[0], batch["high"])}, every=4, fp32=True),
        ]

    def _generator_loss(self, batch):
        self.last_noise = torch.randn_like(batch["low"])
        fake = self.generator(batch["low"] + self.noise * self.last_noise)
        batch["fake"] = fake.detach()
        loss = sum(logistic_loss(critic(fake), real=True) for critic in self.critics)
        return {"generator": loss * (torch.nan if self.global_step == self.nan_at else 1)}

    def _critic_loss(self, critic, batch):
        logits = critic(batch["fake"])
        if self.global_step == self.overflow_at and critic is self.critics[1]:
            logits.register_hook(lambda gradient: gradient * torch.inf)
        return logistic_loss(logits, real=False) + logistic_loss(critic(batch["high"]), real=True)


class Spy(Callback):
    """Saves what each rank saw, and the weights that it ended with."""

    def __init__(self, to: str):
        self.to, self.batches, self.noise = to, [], []

    def on_train_batch_end(self, trainer, module, outputs, batch, index):
        self.batches.append({key: value.clone() for key, value in batch.items()})
        self.noise.append(getattr(module, "last_noise", None))

    def on_validation_end(self, trainer, module):
        seen = {"batches": self.batches, "noise": self.noise, "weights": module.state_dict()}
        torch.save(seen, f"{self.to}{trainer.global_rank}.pt")
        trainer.strategy.barrier()


class Signal(Callback):
    """Sends a signal to one rank, or to the whole job, once."""

    def __init__(self, name: str, step: int, rank: int = 0, whole_job: bool = False):
        self.name, self.step, self.rank, self.whole_job = name, step, rank, whole_job

    def on_train_batch_end(self, trainer, *args):
        if (trainer.global_step, trainer.global_rank) == (self.step, self.rank) and not Path("signalled").exists():
            Path("signalled").touch()
            (os.killpg if self.whole_job else os.kill)(0 if self.whole_job else os.getpid(), signal.Signals[self.name])


def callback(name, /, **arguments):
    return {"trainer.callbacks": [{"class_path": f"tests.plugins.{name}", "init_args": arguments}]}


def toy(**flags):
    """Flags for a few fp32 steps of the toy. Double underscores stand for dots."""
    defaults = {
        "config": "parts/smoke",
        "model": "tests.plugins.ToyGAN",
        "data.size": 32,
        "data.symmetry": "none",
        "trainer.max_steps": 5,
        "trainer.precision": 32,
    }
    return defaults | {name.replace("__", "."): value for name, value in flags.items()}


class ScriptedScores(Callback):
    def __init__(self, name: str, values: list[float]):
        self.name, self.values = name, iter(values)

    def on_validation_end(self, trainer, pl_module):
        trainer.callback_metrics[self.name] = torch.tensor(next(self.values))
