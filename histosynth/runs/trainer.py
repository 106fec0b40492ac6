"""Building Lightning's Trainer so that its flags mean the right thing for a GAN."""

import logging
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.plugins import MixedPrecision
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from lightning.pytorch.utilities.warnings import PossibleUserWarning

from data_modules.base import ImageDataModule
from data_modules.errors import UserError, require_positive
from histosynth.callbacks.logger import RunLogger
from histosynth.hardware import has_native_bf16
from histosynth.runs.checkpoint import AtomicCheckpointIO
from histosynth.runs.ranks import LocalRanks, cluster_environment
from histosynth.tasks.step import StepOptions

_PRECISIONS = {"32": "32-true", "16": "16-mixed", "bf16": "bf16-mixed"}
_STRATEGIES = ("auto", "ddp", "ddp_find_unused_parameters_true")
_UNSUPPORTED = {
    "overfit_batches": (bool, "use --data.limit"),
    "barebones": (bool, "a run always keeps its log and checkpoints"),
    "reload_dataloaders_every_n_epochs": (bool, "every batch is made afresh"),
    "enable_checkpointing": (lambda value: value is False, "a run always keeps its last and best checkpoints"),
    "strategy": (lambda value: value not in _STRATEGIES, "set only --trainer.devices and --trainer.num_nodes"),
}


class _AdversarialDDP(DDPStrategy):
    """DDP for models that train part of their weights at a time, or have none."""

    def __init__(self, **options: Any) -> None:
        super().__init__(find_unused_parameters=True, broadcast_buffers=False, **options)

    def _configure_launcher(self) -> None:
        """Have none: the ranks exist already, and Lightning would refuse its own in a notebook."""

    def configure_ddp(self) -> None:
        if self.model and any(weight.requires_grad for weight in self.model.parameters()):
            super().configure_ddp()


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hide Lightning's tips, and its advice on loaders and modes that we set on purpose."""
    loggers = [logging.getLogger(f"lightning.{part}") for part in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.WARNING)
        with warnings.catch_warnings(action="ignore", category=PossibleUserWarning):
            warnings.filterwarnings("ignore", ".*(LeafSpec|with no optimizer|broadcast_buffers|Grad strides)")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


def step_options(flags: dict[str, Any]) -> StepOptions:
    """The flags that the task carries out."""
    micro_batches, clip = flags["accumulate_grad_batches"], flags["gradient_clip_val"] or None
    require_positive(accumulate_grad_batches=micro_batches, gradient_clip_val=clip)
    algorithm = (flags["gradient_clip_algorithm"] or "norm").lower()
    if algorithm not in ("norm", "value"):
        raise UserError(f"--trainer.gradient_clip_algorithm must be norm or value, not {algorithm}.")
    return StepOptions(micro_batches, clip, algorithm == "value")


def build_trainer(flags: dict[str, Any], callbacks: Sequence[Callback], data: ImageDataModule | None = None) -> Trainer:
    """A Trainer for testing or, given the `data`, for one endless epoch with every length turned into steps."""
    for name, (refused, advice) in _UNSUPPORTED.items():
        if refused(flags[name]):
            raise UserError(f"--trainer.{name} is not supported with this value: {advice}.")
    try:
        arguments = flags | _placement(flags)
        if data:
            arguments |= _lengths(flags, data.steps_per_epoch(arguments["world_size"]))
        del arguments["world_size"]
        extra_loggers = [] if isinstance(flags["logger"], bool) else _as_list(flags["logger"])
        arguments |= {
            "callbacks": [*callbacks, *_as_list(flags["callbacks"])],
            "logger": [RunLogger(), *extra_loggers],
            "accumulate_grad_batches": 1,
            "gradient_clip_val": None,
            "gradient_clip_algorithm": None,
            "use_distributed_sampler": False,
            "enable_checkpointing": data is not None,
            "enable_progress_bar": False,
            "enable_model_summary": bool(flags["enable_model_summary"]),
            "inference_mode": False,  # Some scores train a small network.
            "benchmark": flags["benchmark"] and not flags["deterministic"],
        }
        return Trainer(**arguments)
    except (MisconfigurationException, ValueError) as error:
        raise UserError(f"The --trainer flags are not valid: {error}") from error


def _placement(flags: dict[str, Any]) -> dict[str, Any]:
    cluster = cluster_environment()
    devices, nodes = flags["devices"], flags["num_nodes"]
    if isinstance(cluster, LocalRanks) and nodes > 1:
        raise UserError("--trainer.num_nodes needs a launcher. Run `torchrun ... -m histosynth` on each node, or srun.")
    if "LOCAL_WORLD_SIZE" in os.environ and str(devices) == "1" and nodes == 1:  # torchrun knows them.
        devices = int(os.environ["LOCAL_WORLD_SIZE"])
        nodes = cluster.world_size() // devices
    accelerator = flags["accelerator"]
    if accelerator == "auto":
        accelerator = "cuda" if torch.cuda.is_available() else "cpu"
    probe = Trainer(accelerator=accelerator, devices=devices, plugins=[LocalRanks()], barebones=True)
    device, world_size = probe.strategy.root_device, probe.num_devices * nodes
    plugins = [AtomicCheckpointIO(), cluster, *_as_list(flags["plugins"])]
    precision: str | None = str(flags["precision"] or ("bf16" if has_native_bf16(device) else "32"))
    precision = _PRECISIONS.get(str(precision), precision)
    if precision not in _PRECISIONS.values():
        raise UserError(f"--trainer.precision {precision} is not supported. Use 32, bf16-mixed or 16-mixed.")
    if precision == "16-mixed" and device.type == "cpu":  # Lightning would swap in bf16.
        plugins.append(MixedPrecision("16-mixed", "cpu", torch.amp.GradScaler("cpu")))
        precision = None
    return {
        "accelerator": accelerator,
        "devices": devices,
        "num_nodes": nodes,
        "world_size": world_size,
        "strategy": _AdversarialDDP() if world_size > 1 else "auto",
        "precision": precision,
        "plugins": plugins,
    }


def _lengths(flags: dict[str, Any], epoch: int) -> dict[str, Any]:
    if (limit := flags["limit_train_batches"]) is not None:
        epoch = max(1, min(epoch, limit) if isinstance(limit, int) else int(epoch * limit))
    quick = int(flags["fast_dev_run"])
    if flags["max_steps"] == 0 or flags["max_epochs"] == 0:
        raise UserError("--trainer.max_steps and --trainer.max_epochs must be at least 1, or -1 for no limit.")
    ends = [flags["max_steps"], (flags["max_epochs"] or -1) * epoch, quick]
    max_steps = min((end for end in ends if end > 0), default=-1)
    if max_steps < 0 and not flags["max_time"]:
        raise UserError("The run has no end. Set --trainer.max_steps, --trainer.max_epochs or --trainer.max_time.")
    interval = flags["val_check_interval"]
    if interval is None or flags["check_val_every_n_epoch"]:
        interval = (flags["check_val_every_n_epoch"] or 1) * epoch
    elif isinstance(interval, float):
        interval = max(1, int(interval * epoch))
    if isinstance(interval, int):
        require_positive(val_check_interval=interval)
    return {
        "max_steps": max_steps,
        "max_epochs": -1,
        "min_steps": min(max(flags["min_steps"] or 0, (flags["min_epochs"] or 0) * epoch), max(0, max_steps)) or None,
        "min_epochs": None,
        "val_check_interval": interval,
        "check_val_every_n_epoch": None,
        "limit_train_batches": None,
        "fast_dev_run": False,
    }


def _as_list(value: Any) -> list[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]
