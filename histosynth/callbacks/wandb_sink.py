"""Recording a run in Weights & Biases."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from data_modules.errors import UserError
from data_modules.images import Pixels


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
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        mode = options.resolved_mode()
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

    def write(self, step: int, values: Mapping[str, float], pictures: Mapping[str, Pixels]) -> None:
        import wandb

        images = {name: wandb.Image(picture) for name, picture in pictures.items()}
        self._run.log({**values, **images}, step=step, commit=True)

    def close(self, success: bool) -> None:
        self._run.finish(exit_code=0 if success else 1)
