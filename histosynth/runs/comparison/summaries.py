"""What a run's folder says about it."""

import csv
import json
import math
import os
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from data_modules.errors import UserError
from data_modules.parallel import progress
from histosynth.metrics.results import INTERVALS
from histosynth.runs.comparison.curves import read_curves
from histosynth.runs.folder import RunFolder
from histosynth.runs.recipes import flat_settings, read_config
from histosynth.runs.sweeps.folder import SweepFolder

_DEEPEST = 6


@dataclass
class RunSummary:
    """One run. `state` is `finished`, `unfinished`, `damaged`, or a sweep's `failed` or `pruned`; `notes` say more."""

    name: str
    path: Path
    state: str = "unfinished"
    notes: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    rows: list[dict[str, float]] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)
    intervals: dict[str, list[float]] = field(default_factory=dict)
    protocol: dict[str, Any] = field(default_factory=dict)
    sweep: dict[str, Any] | None = None

    @property
    def step(self) -> int:
        return int(self.rows[-1]["step"]) if self.rows else 0

    @property
    def seconds(self) -> float | None:
        return next((row["train/seconds"] for row in reversed(self.rows) if "train/seconds" in row), None)


def summarise_runs(places: Sequence[Path]) -> list[RunSummary]:
    """Every run that is, or lies under, one of these places. Each is named by as much of its path as tells it apart."""
    paths: dict[Path, Path] = {}
    for place in places:
        if not (found := list(_runs_under(place))):
            raise UserError(f"{place} is not a run folder, and holds none.")
        paths |= {path.resolve(): Path(os.path.abspath(path)) for path in found}  # noqa: PTH100
    root = os.path.commonpath([path.parent for path in paths.values()])
    runs = [RunSummary(path.relative_to(root).as_posix(), path) for path in paths.values()]
    for run in progress(runs, "Reading", unit="run"):
        _read(run)
    _add_sweeps(runs)
    return runs


def _runs_under(place: Path, depth: int = 0) -> Iterator[Path]:
    folder, sweep = RunFolder(place), SweepFolder(place)
    if not depth and not place.is_dir():
        yield from [around.path] if (around := RunFolder.around(place)) else []
    elif any(part.exists() for part in (folder.checkpoints, folder.metrics, folder.scores)):
        yield place
    elif depth < _DEEPEST:
        inner = {child for child in place.iterdir() if child.is_dir() and not child.name.startswith(".")}
        found = {run for child in inner for run in _runs_under(child, depth + 1)}
        if sweep.ledger.exists():  # A trial that failed early has no folder.
            found |= {place / file.stem for file in sweep.logs.glob("*.json")}
        yield from sorted(found) or ([place] if folder.config.exists() else [])


def _read(run: RunSummary) -> None:
    folder = RunFolder(run.path)

    def read_settings() -> None:
        run.settings = flat_settings(read_config(folder.config))

    def read_rows() -> None:
        run.rows = read_curves(folder.metrics)

    def read_scores() -> None:
        stored = json.loads(folder.scores.read_bytes())
        scores, protocol = {name: _finite(x) for name, x in stored["scores"].items()}, dict(stored["protocol"])
        run.intervals = {
            name: [_finite(low), _finite(high)] for name, (low, high) in protocol.pop(INTERVALS, {}).items()
        }
        run.scores, run.protocol = scores, protocol

    readers: dict[Path, Callable[[], object]] = {folder.config: read_settings, folder.metrics: read_rows}
    readers |= {folder.scores: read_scores} if folder.scores.exists() else {}
    readers |= {file: partial(_open_archive, file) for file in sorted(folder.checkpoints.glob("*.ckpt"))}
    for file, reader in readers.items():
        try:
            reader()
        except (UserError, OSError, ValueError, TypeError, KeyError, AttributeError, csv.Error, zipfile.BadZipFile):
            run.notes.append(f"{file.name} is {'unreadable' if file.exists() else 'missing'}")
    limit = run.settings.get("trainer.max_steps")
    limit = limit if isinstance(limit, int) and limit > 0 else None
    if run.notes:
        run.state = "damaged"
    elif folder.finished.exists() or (limit and run.step >= limit):
        run.state = "finished"
    else:
        run.notes.append(f"at step {run.step:,}" + (f" of {limit:,}" if limit else ""))
    if not folder.scores.exists():
        run.notes.append("not scored: run `histosynth test`")
    elif run.step > run.protocol.get("trained_steps", run.step):
        run.notes.append("has trained on since it was scored")


def _open_archive(checkpoint: Path) -> None:
    zipfile.ZipFile(checkpoint).close()


def _finite(number: Any) -> float:
    if not math.isfinite(number):
        raise ValueError(number)
    return float(number)


def _add_sweeps(runs: list[RunSummary]) -> None:
    by_path = {run.path: run for run in runs}
    for home in sorted({run.path.parent for run in runs if SweepFolder(run.path.parent).ledger.exists()}):
        try:
            ledger = SweepFolder(home).read()
        except UserError:
            for run in (run for run in runs if run.path.parent == home):
                run.notes.append("its sweep.json is unreadable")
            continue
        for trial in ledger.trials:
            if found := by_path.get(home / trial.name):
                found.sweep = {
                    "name": ledger.group,
                    "metric": ledger.metric,
                    "best": trial.best,
                    "values": trial.values,
                }
                if trial.state in ("failed", "pruned"):
                    found.state, found.notes = trial.state, [trial.error or f"at step {found.step:,}"]
