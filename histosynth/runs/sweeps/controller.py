"""`sweep`."""

import json
import logging
import secrets
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, Protocol

from filelock import FileLock, Timeout

from data_modules.errors import UserError, name_some, require_extra, require_positive
from histosynth.callbacks.csv_sink import read_metrics
from histosynth.runs.folder import RunFolder
from histosynth.runs.settings import Flags, as_words
from histosynth.runs.sweeps.definition import Definition, read_definition
from histosynth.runs.sweeps.folder import FINAL_STATES, Ledger, SweepFolder, Trial
from histosynth.runs.sweeps.local import LocalTrials, visible_gpus
from histosynth.runs.sweeps.planning import check_trials, trial_words

log = logging.getLogger("histosynth")


class _Runner(Protocol):
    """Where trials run: at most `capacity` at once, looked at after every `pause` seconds."""

    capacity: int
    pause: float

    def start(self, trial: Trial) -> None: ...

    def ended(self, trials: list[Trial]) -> list[Trial]: ...

    def stop(self, trial: Trial) -> None: ...

    def close(self) -> None: ...


def sweep(
    file: str | Path,
    out: str | Path,
    flags: Flags | None = None,
    *,
    size: Literal["small", "smoke"] | None = None,
    parallel: int | None = None,
    slurm: Mapping[str, Any] | None = None,
    seed: int = 0,
    retry: bool = False,
) -> list[Trial]:
    """Train and test each trial of a sweep in its own run folder under `out`. The same call continues a stopped sweep.

    Args:
        file: A sweep in W&B's format, or a built-in one such as `sweeps/sr_study`.
        out: A new folder, or that of the sweep to continue.
        flags: Settings of `fit` for every trial, as in `{"data.root": "images", "trainer.devices": 2}`.
        size: Use this size of each recipe that the `config` parameter names.
        parallel: The most trials at once. By default, as many as there are devices for, or 16 on Slurm.
        slurm: Run each trial as a Slurm job, with these options of sbatch, as in `{"partition": "gpu"}`.
        seed: Of the random and Bayesian choices.
        retry: Run the failed trials again.
    """
    require_extra("sweep", "optuna", "submitit")
    require_positive(parallel=parallel)
    definition, folder = read_definition(file), SweepFolder(Path(out).expanduser().absolute())
    words = [*definition.words, *as_words(flags)]
    request = json.loads(json.dumps(definition.space | {"flags": words, "size": size, "seed": seed}, default=str))
    if not folder.ledger.exists():
        RunFolder(folder.path).require_unused("--out")
    needs = check_trials(definition, words, size)
    runner: _Runner
    if slurm is None:
        runner = LocalTrials(
            folder, [] if needs.cpu_only else visible_gpus(), needs.devices, parallel, definition.trials
        )
    else:
        from histosynth.runs.sweeps.slurm import SlurmTrials

        runner = SlurmTrials(folder, slurm, 0 if needs.cpu_only else needs.devices, parallel)
    folder.path.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder.path / ".lock").acquire(timeout=1)
    except Timeout:
        raise UserError(f"Another command is running the sweep in {folder.path}. Wait for it, or stop it.") from None
    with lock:
        ledger = _opened(folder, definition, request, retry)
        common = [f"--wandb.group={ledger.group}", *words]
        try:
            _Controller(definition, folder, ledger, runner, seed).run(lambda values: trial_words(values, common, size))
        finally:
            runner.close()
    return ledger.trials


def _opened(folder: SweepFolder, definition: Definition, request: dict[str, Any], retry: bool) -> Ledger:
    ledger = folder.read() if folder.ledger.exists() else Ledger(request, f"{folder.path.name}-{secrets.token_hex(3)}")
    if changed := [key for key in request if request[key] != ledger.request.get(key)]:
        raise UserError(f"{folder.path} holds a sweep with other {' and '.join(changed)}. Choose another --out.")
    ledger.metric, ledger.maximise = definition.metric, definition.maximise
    for trial in ledger.trials:
        if retry and trial.state == "failed":
            folder.outcome(trial.name).unlink()
            folder.refresh(trial)
    folder.write(ledger)
    folder.logs.mkdir(exist_ok=True)
    return ledger


class _Controller:
    def __init__(self, definition: Definition, folder: SweepFolder, ledger: Ledger, runner: _Runner, seed: int) -> None:
        from histosynth.runs.sweeps.search import Search

        self.definition, self.folder, self.ledger, self.runner = definition, folder, ledger, runner
        self.search = Search(definition, seed)
        self._sizes: dict[str, int] = {}

    def run(self, words_for: Callable[[dict[str, Any]], list[str]]) -> None:
        trials, running = self.ledger.trials, list[Trial]()
        for trial in trials:
            self.search.ask(trial.name, trial.draws)
            if trial.state in FINAL_STATES:
                self._close(trial)
        waiting = [trial for trial in trials if trial.state not in FINAL_STATES]
        while running or waiting or len(trials) < self.definition.trials:
            while len(running) < self.runner.capacity and (waiting or len(trials) < self.definition.trials):
                if not waiting:
                    draws = self.search.ask(name := f"trial-{len(trials):03d}")
                    trials.append(Trial(name, values := self.definition.values(draws), draws, words_for(values)))
                    self.folder.write(self.ledger)
                running.append(trial := waiting.pop(0) if waiting else trials[-1])
                self.runner.start(trial)
                self.folder.write(self.ledger)
                log.info("%s started: %s", trial.name, " ".join(as_words(trial.values)))
            time.sleep(self.runner.pause)
            for trial in self.runner.ended(running):
                running.remove(trial)
                self.folder.refresh(trial)
                self._close(trial)
                self._report(trial)
            for trial in running if self.definition.halving else ():
                self._consider_pruning(trial)
        self.folder.write(self.ledger)

    def _curve(self, trial: Trial) -> list[float]:
        metric, rows = self.definition.metric, read_metrics(RunFolder(self.folder.path / trial.name).metrics)
        curve = [row[metric] for row in rows if metric in row]
        if metric and not curve and trial.state == "finished":
            logged = name_some((name for name in rows[-1] if name.startswith("val/")), 8) if rows else "nothing"
            raise UserError(f"{trial.name} never logged {metric}. Correct the sweep's metric, and run again: {logged}.")
        return curve

    def _close(self, trial: Trial) -> None:
        self.search.should_prune(trial.name, curve := self._curve(trial))
        trial.best = (max if self.definition.maximise else min)(curve, default=None)
        self.search.tell(trial)

    def _consider_pruning(self, trial: Trial) -> None:
        run = RunFolder(self.folder.path / trial.name)
        if (size := run.metrics.stat().st_size if run.metrics.exists() else 0) != self._sizes.get(trial.name):
            self._sizes[trial.name] = size
            self.folder.refresh(trial)
            if self.search.should_prune(trial.name, self._curve(trial)) and trial.state == "waiting":
                self.folder.record(trial.name, "pruned")
                self.runner.stop(trial)

    def _report(self, trial: Trial) -> None:
        done = sum(trial.state in FINAL_STATES for trial in self.ledger.trials)
        state = trial.state if trial.state in FINAL_STATES else "was stopped"
        score = "" if trial.best is None else f", {self.definition.metric} {trial.best:.4g}"
        cause = f": {trial.error} See {self.folder.log(trial.name)}" if trial.error else ""
        log.info("%s %s%s (%d of %d)%s", trial.name, state, score, done, self.definition.trials, cause)
