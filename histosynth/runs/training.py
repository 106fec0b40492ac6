"""`fit` and `resume`."""

import logging
import re
import secrets
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path

import torch
from lightning.pytorch import Callback, Trainer

from data_modules.base import ImageDataModule
from data_modules.errors import Stopped, UserError, name_some
from histosynth.callbacks.checkpoints import CheckpointOptions, Checkpoints
from histosynth.callbacks.csv_sink import CsvSink
from histosynth.callbacks.logger import RunLogger, Sink
from histosynth.callbacks.losses import Losses
from histosynth.callbacks.progress import Progress
from histosynth.callbacks.samples import SampleGrids
from histosynth.callbacks.tensorboard_sink import TensorBoardSink
from histosynth.callbacks.throughput import Throughput
from histosynth.callbacks.wandb_sink import WandbOptions, WandbSink
from histosynth.hardware import keep_freed_memory, use_channels_last
from histosynth.runs.checkpoint import Checkpoint, make_header, training_fingerprint
from histosynth.runs.folder import RunFolder
from histosynth.runs.ranks import LocalRanks, all_ranks, cluster_environment, is_first_rank
from histosynth.runs.recipes import read_config
from histosynth.runs.scorers import Scoring
from histosynth.runs.settings import Config, Flags, as_words, build, changed_settings, parse, trainer_arguments
from histosynth.runs.trainer import build_trainer, quiet_lightning, step_options
from histosynth.tasks import Task
from histosynth.tasks.randomness import reseed

log = logging.getLogger("histosynth")
# Changing these would make earlier and later validation scores incomparable.
_FIXED_FOR_A_RUN = ("--scores.extractor", "--scores.val_samples", "--scores.against", "--data.eval_crop")


def fit(config: str | Path | None = None, flags: Flags | None = None, *, run_dir: str | Path | None = None) -> Path:
    """Train a new run, and return its folder.

    Args:
        config: A recipe's name, or a config file.
        flags: Settings on top of it, as in `{"data.root": "images", "trainer.devices": 2}`.
        run_dir: The run folder, which must be new or empty. By default, a new one under `runs/`.
    """
    settings = parse("fit", [*as_words({"config": config} if config else None), *as_words(flags)])
    if isinstance(settings["seed_everything"], bool):
        if not isinstance(cluster_environment(), LocalRanks):
            raise UserError("All ranks need the same seed. Give --seed_everything a number.")
        settings["seed_everything"] = secrets.randbits(31)
    folder = _new_folder(settings, run_dir)
    train(settings, folder, checkpoint=None)
    return folder.path


def resume(run: str | Path, flags: Flags | None = None, *, trust: Collection[str] = ()) -> Path:
    """Continue a run exactly where its last checkpoint left it, and return its folder.

    Any other checkpoint, or a `run_dir` among the flags, starts a new folder and leaves the old one as it is.

    Args:
        run: A run folder or a checkpoint.
        flags: Settings to change. Each is applied, or refused by name.
        trust: Modules of your own that the run may import.
    """
    run = Path(run)
    home = RunFolder.around(run)
    source = home.last if home and run.is_dir() else run
    in_place = home if home and source.absolute() == home.last.absolute() else None
    if in_place and not source.exists() and not in_place.config.exists():
        raise UserError(f"{run} has neither last.ckpt nor config.yaml. Name a checkpoint to resume from.")
    checkpoint = Checkpoint(source) if source.exists() else None
    stored = read_config(in_place.config) if in_place and in_place.config.exists() else Checkpoint(source).config
    settings = parse("resume", as_words(flags), stored, trust)
    if in_place and settings["run_dir"] is None:
        if checkpoint is None:
            _require_nothing_to_lose(in_place)
        del settings["run_dir"]
        train(settings, in_place, checkpoint, in_place=True)
        return in_place.path
    folder = _new_folder(settings, None)
    train(settings, folder, checkpoint)
    return folder.path


def train(config: Config, folder: RunFolder, checkpoint: Checkpoint | None, in_place: bool = False) -> None:
    """One rank's part of training. Everything is checked before the folder is touched."""
    keep_freed_memory()
    flags = trainer_arguments(config)
    options = step_options(flags)
    data = build(ImageDataModule, config["data"])
    data.seed, data.micro_batches = config["seed_everything"], options.micro_batches
    data.open_for_training()
    task = build_task(config, data)
    task.seed, task.step_options = config["seed_everything"], options
    if checkpoint:
        _check_continuation(checkpoint, config, data, task)
    step = checkpoint.step if checkpoint else 0
    with quiet_lightning():
        trainer = build_trainer(flags, _callbacks(config, folder, data, task), data)
        config["trainer"]["precision"] = trainer.precision
        if 0 <= trainer.max_steps <= step:
            if not in_place or trainer.max_steps < step:
                raise UserError(f"The checkpoint is already at step {step}. Give a larger --trainer.max_steps.")
            folder.finished.touch()
            log.info("%s has finished its %d steps. To go on, raise --trainer.max_steps.", folder.path, step)
            return
        source = str(checkpoint.path.absolute()) if checkpoint else None
        job = {"command": "fit", "config": config, "folder": str(folder.path), "checkpoint": source}
        with _recorded(trainer, folder, config, data, checkpoint, in_place), all_ranks(trainer, job):
            sizes = ", ".join(f"{len(images):,} {split}" for split, images in data.splits.items())
            log.info("Training in %s: %s images; %s on %s.", folder.path, sizes, trainer.precision, _devices(trainer))
            trainer.fit(task, datamodule=data, ckpt_path=source, weights_only=True)


def _new_folder(config: Config, run_dir: str | Path | None) -> RunFolder:
    flagged = config.pop("run_dir")
    if not (chosen := run_dir or flagged):
        parent = Path(config["trainer"]["default_root_dir"] or "runs")
        return RunFolder.fresh(parent, re.sub(r"\W+", "-", config["recipe"] or "run"))
    folder = RunFolder(Path(chosen).expanduser())
    if is_first_rank():
        folder.require_unused()
    return folder


def _require_nothing_to_lose(folder: RunFolder) -> None:
    """A run killed before its first checkpoint starts over. One whose last.ckpt was deleted must not."""
    if folder.scores.exists() or len(list(folder.samples.glob("*.png"))) > 1:
        raise UserError(f"{folder.last} is missing. Name another checkpoint to resume from, such as {folder.best}.")


def build_task(config: Config, data: ImageDataModule) -> Task:
    """The model with its first weights, checked against the opened data and ready to train."""
    model = config["model"]
    arguments = model.setdefault("init_args", {})
    module, _, name = model["class_path"].rpartition(".")
    arguments |= getattr(import_module(module), name).settings_from_data(data, arguments)
    reseed(torch.device("cpu"), config["seed_everything"], "weights")
    task = build(Task, model)
    task.check_data(data)
    task.load_for_training(data)
    return use_channels_last(task)


def _check_continuation(checkpoint: Checkpoint, config: Config, data: ImageDataModule, task: Task) -> None:
    changed = changed_settings(checkpoint.config, config)
    if fixed := [flag for flag in changed if flag.startswith(_FIXED_FOR_A_RUN) or flag == "--model"]:
        raise UserError(f"{name_some(fixed)} cannot change when a run is resumed. Start a new run with `fit`.")
    if training_fingerprint(data) != checkpoint.header["training_data"]:
        cause = (
            name_some(flag for flag in changed if flag.startswith("--data")) or "files were changed, added or removed"
        )
        raise UserError(
            f"The training or validation images are not those that the run began with ({cause}). "
            "Restore them, or start a new run with `fit`."
        )
    blamed = name_some(flag for flag in changed if flag.startswith("--model."))
    checkpoint.restore_weights(task, blamed)
    optimizers = [type(optimizer).__name__ for optimizer in task.build_optimizers().values()]
    if optimizers != checkpoint.contents["optimizer_types"]:
        raise UserError(f"The optimisers in {checkpoint.path} do not fit the model with {blamed} changed.")


def _callbacks(config: Config, folder: RunFolder, data: ImageDataModule, task: Task) -> list[Callback]:
    losses, scoring = Losses(), Scoring(task, config)
    scoring.check(data, "val")
    scorers, monitor = scoring.for_validation(data), f"val/{scoring.monitor}"
    options, header = CheckpointOptions(**config["checkpoint"]), make_header(config, data)
    checkpoints = Checkpoints(folder.checkpoints, options, monitor, losses, header)
    callbacks = [Throughput(), losses, *scorers, SampleGrids(folder.samples, data), checkpoints]
    shown = is_first_rank() and config["trainer"]["enable_progress_bar"] is not False
    return [*callbacks, Progress(monitor)] if shown else callbacks


@contextmanager
def _recorded(
    trainer: Trainer,
    folder: RunFolder,
    config: Config,
    data: ImageDataModule,
    checkpoint: Checkpoint | None,
    in_place: bool,
) -> Iterator[None]:
    """On the first rank: take the folder, and keep its logs open."""
    if not trainer.is_global_zero:
        yield
        return
    step, sinks, success = checkpoint.step if checkpoint else 0, list[Sink](), False

    def close_sinks() -> None:
        for sink in sinks:
            sink.close(success)

    with ExitStack() as stack:
        stack.enter_context(folder.held())
        if not in_place:
            folder.require_unused()
        elif checkpoint and checkpoint.is_stale():
            raise UserError(f"Another command has just trained in {folder.path}. Run this one again.")
        stack.callback(close_sinks)
        folder.finished.unlink(missing_ok=True)
        folder.write_config(config)
        folder.write_splits({name: [record.name for record in images.records] for name, images in data.splits.items()})
        sinks += [CsvSink(folder.metrics, step), TensorBoardSink(folder.tensorboard, config, step)]
        if (wandb := WandbOptions(**config["wandb"])).resolved_mode() != "disabled":
            sinks.append(WandbSink(folder.path, config, wandb, folder.run_id()))
        RunLogger.of(trainer).sinks = sinks
        try:
            yield
        except Stopped:
            success = True
            raise
        success = True
        folder.finished.touch()


def _devices(trainer: Trainer) -> str:
    return f"{trainer.world_size} x {trainer.strategy.root_device.type}"
