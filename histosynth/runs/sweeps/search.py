"""Choosing and pruning trials with Optuna. Its study is rebuilt from the ledger, so that there is one record."""

from collections.abc import Sequence

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.trial import TrialState

from histosynth.runs.sweeps.definition import Definition
from histosynth.runs.sweeps.folder import Trial

_RANDOM_TRIALS_FIRST = 5


class Search:
    """Trial n of a grid or random sweep is the same whenever it is chosen."""

    def __init__(self, definition: Definition, seed: int) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._method, self._seed = definition.method, seed
        self._grid = definition.grid() if definition.method == "grid" else []
        self._space: dict[str, BaseDistribution] = {
            flag: FloatDistribution(0, 1) if p.quantile else CategoricalDistribution(range(len(p.examples())))
            for flag, p in definition.parameters.items()
        }
        halving = definition.halving
        pruner = optuna.pruners.SuccessiveHalvingPruner(*halving) if halving else optuna.pruners.NopPruner()
        self._study = optuna.create_study(direction="maximize" if definition.maximise else "minimize", pruner=pruner)
        self._open: dict[str, optuna.Trial] = {}
        self._reported: dict[str, int] = {}

    def ask(self, name: str, draws: dict[str, float] | None = None) -> dict[str, float]:
        """Choose the next trial, or take back one that was chosen before."""
        number = len(self._reported)
        if fixed := draws or (self._grid[number] if self._grid else None):
            self._study.enqueue_trial(fixed)
        seed = (self._seed * 1_000_003 + number) % 2**32
        self._study.sampler = (
            optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS_FIRST, seed=seed)
            if self._method == "bayes"
            else optuna.samplers.RandomSampler(seed)
        )
        self._open[name], self._reported[name] = self._study.ask(self._space), 0
        return self._open[name].params

    def should_prune(self, name: str, curve: Sequence[float]) -> bool:
        """Take in the metric's values so far. As in W&B, an iteration is one of them."""
        trial, prune = self._open[name], False
        for iteration in range(self._reported[name] + 1, len(curve) + 1):
            trial.report(curve[iteration - 1], iteration)
            prune = prune or trial.should_prune()
            self._reported[name] = iteration
        return prune

    def tell(self, trial: Trial) -> None:
        asked = self._open.pop(trial.name)
        if trial.state == "finished" and trial.best is not None:
            self._study.tell(asked, trial.best)
        else:
            self._study.tell(asked, state=TrialState.PRUNED if trial.state == "pruned" else TrialState.FAIL)
