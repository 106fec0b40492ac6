"""One logger that keeps `metrics.csv`, TensorBoard and W&B on the same step clock."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from lightning.pytorch import Trainer
from lightning.pytorch.loggers import Logger

from data_modules.images import Pixels


class Sink(Protocol):
    """A place where a run is recorded."""

    def write(self, step: int, values: Mapping[str, float], pictures: Mapping[str, Pixels]) -> None: ...

    def note_best(self, step: int, values: Mapping[str, float]) -> None: ...

    def close(self, success: bool) -> None: ...


class RunLogger(Logger):
    """Collects what is logged during a step and its validation, and writes it as one row when the step is over."""

    def __init__(self) -> None:
        super().__init__()
        self.sinks: Sequence[Sink] = ()  # Only the first rank has any.
        self._values: dict[str, float] = {}
        self._pictures: dict[str, Pixels] = {}

    @staticmethod
    def of(trainer: Trainer) -> "RunLogger":
        return next(logger for logger in trainer.loggers if isinstance(logger, RunLogger))

    @property
    def name(self) -> str:
        return "histosynth"

    @property
    def version(self) -> str:
        return ""

    def log_hyperparams(self, *args: Any, **kwargs: Any) -> None:
        """Do nothing: the sinks are given the whole config when they open."""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self._values |= {name: float(value) for name, value in metrics.items() if name != "epoch"}

    def log_picture(self, name: str, picture: Pixels) -> None:
        self._pictures[name] = picture

    def commit(self, step: int, best: bool) -> None:
        """Write the step's row. `best` says that its weights become `best.ckpt`."""
        if self._values or self._pictures:
            for sink in self.sinks:
                sink.write(step, self._values, self._pictures)
                if best:
                    sink.note_best(step, self._values)
            self._values, self._pictures = {}, {}
