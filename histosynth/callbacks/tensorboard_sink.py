"""Recording a run for TensorBoard."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from data_modules.images import Pixels


class TensorBoardSink:
    """Event files. On resuming, TensorBoard hides what the interrupted attempt wrote after `step`."""

    def __init__(self, folder: Path, config: Mapping[str, Any], step: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._writer = SummaryWriter(str(folder), purge_step=step + 1 if step else None, flush_secs=10)
        code_block = "".join(f"    {line}\n" for line in yaml.safe_dump(dict(config), sort_keys=False).splitlines())
        self._writer.add_text("config", code_block, step)

    def write(self, step: int, values: Mapping[str, float], pictures: Mapping[str, Pixels]) -> None:
        for name, value in values.items():
            self._writer.add_scalar(name, value, step)
        for name, picture in pictures.items():
            self._writer.add_image(name, picture, step, dataformats="HWC")

    def note_best(self, step: int, values: Mapping[str, float]) -> None:
        """Do nothing: the curves show it."""

    def close(self, success: bool) -> None:
        self._writer.close()
