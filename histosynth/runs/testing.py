"""`test`."""

from collections.abc import Collection
from pathlib import Path

from data_modules.base import ImageDataModule
from data_modules.errors import UserError, name_some
from histosynth.callbacks.csv_sink import read_metrics
from histosynth.callbacks.wandb_sink import WandbOptions, WandbSink
from histosynth.hardware import keep_freed_memory, use_channels_last
from histosynth.metrics.results import Results
from histosynth.runs.checkpoint import Checkpoint, training_fingerprint
from histosynth.runs.folder import RunFolder, best_checkpoint
from histosynth.runs.ranks import all_ranks, is_first_rank
from histosynth.runs.scorers import Scoring
from histosynth.runs.settings import Config, Flags, as_words, build, changed_settings, parse, trainer_arguments
from histosynth.runs.trainer import build_trainer, quiet_lightning
from histosynth.tasks import Task


def test(run: str | Path, flags: Flags | None = None, *, trust: Collection[str] = ()) -> Results:
    """Score a run on images that it has never seen, and write `scores.json` in its folder.

    Args:
        run: A run folder, which stands for its best checkpoint, or a checkpoint.
        flags: Settings to change, such as `{"data.root": "other"}`. Other data with no test split is scored whole.
        trust: Modules of your own that the run may import.
    """
    checkpoint = Checkpoint(best_checkpoint(Path(run)))
    config = config_for_testing(checkpoint, flags, trust)
    if config.pop("run_dir"):
        raise UserError("`test` takes no --run_dir: it writes scores.json in the run's own folder.")
    folder = RunFolder.around(Path(run))
    results = score(config, checkpoint, folder)
    if folder and is_first_rank():
        results.protocol["trained_steps"] = int(max((row["step"] for row in read_metrics(folder.metrics)), default=0))
        folder.write_scores(results)
        if (options := WandbOptions(**config["wandb"])).resolved_mode() != "disabled":
            sink = WandbSink(folder.path, checkpoint.config, options, folder.run_id())
            sink.write_test(results, sorted(folder.path.glob("*.png")))
            sink.close(success=True)
    return results


test.__test__ = False  # type: ignore[attr-defined]  # Keeps pytest from collecting it where it is imported.


def config_for_testing(checkpoint: Checkpoint, flags: Flags | None, trust: Collection[str]) -> Config:
    """The run's settings with these changes, on one device unless they say otherwise."""
    stored = {section: settings for section, settings in checkpoint.config.items() if section != "trainer"}
    return parse("test", as_words(flags), stored, trust)


def unseen_data(config: Config, checkpoint: Checkpoint) -> ImageDataModule:
    """The data, with a test split that the run has never seen."""
    data = build(ImageDataModule, config["data"])
    data.open_for_testing(checkpoint.header["listing"], checkpoint.seen)
    return data


def score(config: Config, checkpoint: Checkpoint, folder: RunFolder | None) -> Results:
    """One rank's part of testing."""
    keep_freed_memory()
    data = unseen_data(config, checkpoint)
    task = use_channels_last(build(Task, config["model"]))
    changed = changed_settings(checkpoint.config["model"], config["model"], "model")
    checkpoint.restore_weights(task, name_some(changed))
    task.check_data(data)
    if "train" in data.splits and training_fingerprint(data) != checkpoint.header["training_data"]:
        del data.splits["train"]  # It is not what the run trained on, so it is no reference.
    scoring = Scoring(task, config)
    scoring.check(data, "test")
    scorers = scoring.for_test(data, folder)
    flags = trainer_arguments(config) | {"precision": 32, "enable_checkpointing": None}
    source = str(checkpoint.path.absolute())
    job = {"command": "test", "config": config, "folder": str(folder.path if folder else ""), "checkpoint": source}
    with quiet_lightning():
        trainer = build_trainer(flags, scorers)
        with all_ranks(trainer, job):
            trainer.test(task, datamodule=data, verbose=False)
    facts = {
        "task": task.kind,
        "checkpoint": checkpoint.path.name,
        "step": checkpoint.step,
        "precision": "fp32",
        "ranked_by": scoring.monitor,
        "goal": task.monitor[1],
        "leaks_removed": checkpoint.header["leaks_removed"] | data.leaks_removed,
    }
    results = Results(protocol=facts | data.protocol("test") | task.protocol())
    for scorer in scorers:
        results.merge(scorer.results)
    return results
