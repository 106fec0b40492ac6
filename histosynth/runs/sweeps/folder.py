"""A sweep's folder. The sweep alone writes `sweep.json`; each trial writes its own run folder and outcome."""

import json
import signal
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from data_modules.errors import UserError
from data_modules.files import write_text

FORMAT = 1
FINAL_STATES = ("finished", "failed", "pruned")
_INTERRUPTIONS = {status for number in (signal.SIGINT, signal.SIGTERM) for status in (-number, 128 + number)}


@dataclass
class Trial:
    """One run of a sweep.

    Attributes:
        name: Its run folder, inside the sweep's.
        values: Its parameters.
        draws: What the sampler chose, from which the values follow.
        words: All its flags for `fit`.
        job: Its latest Slurm job, if any.
        state: `waiting`, `trained` (but not yet tested), or one of `FINAL_STATES`.
        best: The best value of the sweep's metric.
        error: Why it failed.
    """

    name: str
    values: dict[str, Any]
    draws: dict[str, float]
    words: list[str]
    job: str | None = None
    state: str = "waiting"
    best: float | None = None
    error: str = ""


@dataclass
class Ledger:
    """What was asked for, and the trials that have been chosen so far."""

    request: dict[str, Any]
    group: str
    metric: str | None = None
    maximise: bool = False
    trials: list[Trial] = field(default_factory=list)


@dataclass(frozen=True)
class SweepFolder:
    """Where each part of a sweep lives."""

    path: Path

    @property
    def ledger(self) -> Path:
        return self.path / "sweep.json"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    def outcome(self, name: str) -> Path:
        return self.logs / f"{name}.json"

    def read(self) -> Ledger:
        """The ledger, with each trial's latest state."""
        try:
            stored = json.loads(self.ledger.read_bytes())
            if (found := stored.pop("format")) != FORMAT:
                raise UserError(f"{self.ledger} has format {found}; this version reads {FORMAT}. Upgrade histosynth.")
            ledger = Ledger(**stored | {"trials": [Trial(**trial) for trial in stored["trials"]]})
            for trial in ledger.trials:
                self.refresh(trial)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise UserError(f"The sweep in {self.path} is damaged ({error!r}).") from None
        return ledger

    def write(self, ledger: Ledger) -> None:
        write_text(self.ledger, json.dumps({"format": FORMAT, **asdict(ledger)}, indent=1, default=str))

    def refresh(self, trial: Trial) -> None:
        file = self.outcome(trial.name)
        trial.state, trial.error = json.loads(file.read_bytes()) if file.exists() else ("waiting", "")

    def record(self, name: str, state: str, error: str = "") -> None:
        write_text(self.outcome(name), json.dumps([state, error]))

    def note_exit(self, trial: Trial, status: int) -> None:
        """A trial whose process died without a word has failed, unless it was told to stop."""
        self.refresh(trial)
        if trial.state not in FINAL_STATES and status not in _INTERRUPTIONS:
            self.record(trial.name, "failed", f"Its process ended with status {status}.")
