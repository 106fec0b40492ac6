"""The run folder."""

import json
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from data_modules.errors import UserError
from data_modules.files import remove_partial_files, write_text
from histosynth.metrics.results import Results

_LOCK = ".lock"


@dataclass(frozen=True)
class RunFolder:
    """Where each part of a run lives. Nothing in it refers to the folder's own place, so it can be moved."""

    path: Path

    @classmethod
    def fresh(cls, parent: Path, label: str) -> "RunFolder":
        """A name under `parent` that no other run has."""
        return cls(parent / f"{label}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}")

    @classmethod
    def around(cls, run: Path) -> "RunFolder | None":
        """The run folder that `run` is, or whose checkpoint it is."""
        if not run.exists():
            raise UserError(f"{run} does not exist. Give a run folder or a checkpoint.")
        if run.is_file():
            folder = cls(run.absolute().parent.parent)
            return folder if folder.config.is_file() and run.absolute().parent == folder.checkpoints else None
        if not (cls(run).config.is_file() or cls(run).checkpoints.is_dir()):
            raise UserError(f"{run} is not a run folder: it has no config.yaml and no checkpoints.")
        return cls(run)

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def last(self) -> Path:
        return self.checkpoints / "last.ckpt"

    @property
    def best(self) -> Path:
        return self.checkpoints / "best.ckpt"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.csv"

    @property
    def samples(self) -> Path:
        return self.path / "samples"

    @property
    def scores(self) -> Path:
        return self.path / "scores.json"

    @property
    def finished(self) -> Path:
        """An empty file, there from when training reaches its end until it is taken further."""
        return self.path / "finished"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    def require_unused(self, flag: str = "--run_dir") -> None:
        if self.path.exists() and (
            self.path.is_file()
            or any(not entry.match(_LOCK) and not entry.match(".*.partial") for entry in self.path.iterdir())
        ):
            resume = f", or continue it with `histosynth resume {self.path}`" if self.config.exists() else ""
            raise UserError(f"{self.path} already exists. Choose another {flag}{resume}.")

    @contextmanager
    def held(self) -> Iterator[None]:
        """Create the folder, and keep other training commands out of it."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / _LOCK)
        try:
            lock.acquire(timeout=6)  # The loading workers of a killed run hold it for up to five seconds.
        except Timeout:
            raise UserError(f"Another command is training in {self.path}. Wait for it, or stop it.") from None
        try:
            for folder in (self.checkpoints, self.samples):
                remove_partial_files(folder)
            yield
        finally:
            lock.release()

    def write_config(self, config: Mapping[str, Any]) -> None:
        write_text(self.config, yaml.safe_dump(dict(config), sort_keys=False, allow_unicode=True))

    def write_splits(self, names: Mapping[str, list[str]]) -> None:
        write_text(self.path / "splits.json", json.dumps(names, indent=0))

    def run_id(self) -> str:
        """The id that dashboards know this run by, made on first use."""
        file = self.path / "run_id"
        if not file.exists():
            write_text(file, secrets.token_hex(6) + "\n")
        return file.read_text().strip()

    def write_scores(self, results: Results) -> None:
        """Write `scores.json`. Earlier, different scores are kept beside it as `scores-1.json` and on."""
        text = results.to_json()
        if self.scores.exists() and (earlier := self.scores.read_text()) != text:
            number = 1
            while (kept := self.path / f"scores-{number}.json").exists() and kept.read_text() != earlier:
                number += 1
            write_text(kept, earlier)
        write_text(self.scores, text)


def best_checkpoint(run: Path) -> Path:
    """`run` if it is a file, else the run folder's best checkpoint, or its last if it was never validated."""
    folder = RunFolder.around(run)
    if folder is None or run.is_file():
        return run
    for checkpoint in (folder.best, folder.last):
        if checkpoint.exists():
            return checkpoint
    raise UserError(f"{run} has no checkpoint yet. Train it with `histosynth resume {run}`.")
