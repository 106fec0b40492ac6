"""Recording a run in Weights & Biases."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from data_modules.errors import UserError
from data_modules.images import Pixels
from histosynth.metrics.results import INTERVALS, Results

_sessions: list[dict[str, Any]] = []


@dataclass
class WandbOptions:
    """Weights & Biases.

    Args:
        mode: Null follows WANDB_MODE, and is `offline` without it. `online` uploads sample images too.
        project: Null follows WANDB_PROJECT, and is `histosynth` without it.
        entity: The team or user.
        group: Shows related runs together.
    """

    mode: Literal["offline", "online", "disabled"] | None = None
    project: str | None = None
    entity: str | None = None
    group: str | None = None

    def resolved_mode(self) -> Any:
        return self.mode or os.environ.get("WANDB_MODE") or "offline"


class WandbSink:
    """One W&B run, which keeps its id through every resume."""

    def __init__(self, folder: Path, config: Mapping[str, Any], options: WandbOptions, run_id: str) -> None:
        self._run: Any
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        mode = options.resolved_mode()
        if _sessions and run_id in _sessions[-1]:
            self._run = _sessions[-1][run_id]
            return
        try:
            self._run = wandb.init(
                dir=folder.absolute(),  # Its service process may have another working folder.
                id=run_id,
                name=folder.absolute().name,
                config=dict(config),
                mode=mode,
                project=options.project or os.environ.get("WANDB_PROJECT") or "histosynth",
                entity=options.entity,
                group=options.group,
                resume="allow" if mode == "online" else None,
                reinit="create_new",
                # The console is left out because messages name files, and file names may identify patients.
                settings=wandb.Settings(console="off", silent=mode != "online", symlink=False, disable_git=True),
            )
        except wandb.Error as error:
            raise UserError(f"W&B did not start: {error} Run `wandb login`, or use --wandb.mode offline.") from error
        if _sessions:
            _sessions[-1][run_id] = self._run

    def write(self, step: int, values: Mapping[str, float], pictures: Mapping[str, Pixels]) -> None:
        import wandb

        images = {name: wandb.Image(picture) for name, picture in pictures.items()}
        self._run.log({**values, **images}, step=step, commit=True)

    def note_best(self, step: int, values: Mapping[str, float]) -> None:
        scores = {name.replace("val/", "best/", 1): x for name, x in values.items() if name.startswith("val/")}
        self._run.summary.update({"best/step": step, **scores})

    def write_test(self, results: Results, pictures: Sequence[Path]) -> None:
        """Add the test scores, a table of them with their intervals, their protocol, and any sheets and charts."""
        import wandb

        protocol = dict(results.protocol)
        intervals = protocol.pop(INTERVALS, {})
        rows = [[name, score, *intervals.get(name, [None, None])] for name, score in results.scores.items()]
        media: dict[str, Any] = {f"test/{file.stem}": wandb.Image(str(file)) for file in pictures}
        self._run.log(media | {"test/scores": wandb.Table(["score", "value", "low", "high"], rows)})
        self._run.summary.update({f"test/{name}": x for name, x in results.scores.items()} | {"protocol": protocol})

    def close(self, success: bool) -> None:
        if not _sessions:
            self._run.finish(exit_code=0 if success else 1)


@contextmanager
def one_session_per_run() -> Iterator[None]:
    """Keep W&B runs open within this block. Offline, each reopening would leave a further folder to sync."""
    _sessions.append({})
    success = False
    try:
        yield
        success = True
    finally:
        for run in _sessions.pop().values():
            run.finish(exit_code=0 if success else 1)
