"""Reading a sweep file in W&B's format."""

import itertools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from data_modules.errors import UserError, name_some
from histosynth.runs.recipes import locate_sweep, read_config
from histosynth.runs.sweeps.space import Parameter, read_parameters

_USED = {"method", "metric", "parameters", "run_cap", "early_terminate", "command", "project", "entity"}
_IGNORED = {"program", "name", "description"}


@dataclass(frozen=True)
class Definition:
    """A checked sweep file.

    Attributes:
        space: The method and parameters as written, which must not change while a sweep is continued.
        words: Flags for every trial, from the file's `command`, `project` and `entity`.
        halving: After how many values of the metric trials are first compared, and the factor that they are cut by.
    """

    method: str
    parameters: dict[str, Parameter]
    space: dict[str, Any]
    words: list[str]
    metric: str | None
    maximise: bool
    trials: int
    halving: tuple[int, int] | None

    def grid(self) -> list[dict[str, float]]:
        """The index of each parameter's value, for every point."""
        points = itertools.product(*(range(len(parameter.examples())) for parameter in self.parameters.values()))
        return [dict(zip(self.parameters, point, strict=True)) for point in points]

    def values(self, draws: dict[str, float]) -> dict[str, Any]:
        return {flag: parameter.value(draws[flag]) for flag, parameter in self.parameters.items()}


def read_definition(file: str | Path) -> Definition:
    """Read a file, or a built-in sweep such as `sweeps/sr_study`."""
    path = locate_sweep(str(file))
    try:
        return _definition(read_config(path))
    except UserError as error:
        raise UserError(str(error) if str(path) in str(error) else f"{path}: {error}") from None


def _definition(entries: dict[str, Any]) -> Definition:
    if unknown := entries.keys() - _USED - _IGNORED:
        raise UserError(f"A sweep has no key {name_some(unknown)}. Its keys are {', '.join(sorted(_USED | _IGNORED))}.")
    if (method := _word(entries.get("method"))) not in ("grid", "random", "bayes"):
        raise UserError("`method` must be grid, random or bayes.")
    parameters = read_parameters(entries.get("parameters"), method == "grid")
    metric, maximise = _metric(entries["metric"]) if entries.get("metric") else (None, False)
    halving = _halving(entries["early_terminate"]) if entries.get("early_terminate") else None
    if not metric and (halving or method == "bayes"):
        raise UserError(
            "`method: bayes` and `early_terminate` need a `metric`, as in {name: val/psnr, goal: maximize}."
        )
    points = math.prod(len(parameter.examples()) for parameter in parameters.values()) if method == "grid" else None
    trials: Any = points if entries.get("run_cap") is None else entries["run_cap"]
    if not _is_count(trials):
        raise UserError("`run_cap` must be a whole number above zero. Only a grid ends without it.")
    space = {"method": method, "parameters": entries["parameters"]}
    return Definition(
        method, parameters, space, _words(entries), metric, maximise, min(trials, points or trials), halving
    )


def _metric(entry: Any) -> tuple[str, bool]:
    if not isinstance(entry, dict) or entry.keys() - {"name", "goal"}:
        raise UserError("`metric` takes a `name` and a `goal`, as in {name: val/psnr, goal: maximize}.")
    name, goal = _word(entry.get("name")), _word(entry.get("goal")).replace("ise", "ize")
    if not name.startswith(("val/", "train/")):
        raise UserError(f"The metric {name!r} is not a column of metrics.csv. Those start with val/ or train/.")
    if goal not in ("minimize", "maximize"):  # W&B would minimise, which is wrong for PSNR.
        raise UserError("The metric's `goal` must be minimize or maximize.")
    return name, goal == "maximize"


def _halving(entry: Any) -> tuple[int, int]:
    usage = "`early_terminate` takes `type: hyperband`, an `eta` of 2 or more, and `min_iter`, or `max_iter` with `s`."
    if not isinstance(entry, dict) or _word(entry.get("type")) != "hyperband":
        raise UserError(usage)
    numbers = {"eta": 3} | {key: value for key, value in entry.items() if key not in ("type", "strict")}
    known = numbers.keys() in ({"eta", "min_iter"}, {"eta", "max_iter", "s"})
    if not known or not all(map(_is_count, numbers.values())) or numbers["eta"] < 2:
        raise UserError(usage)
    return numbers.get("min_iter") or max(1, numbers["max_iter"] // numbers["eta"] ** numbers["s"]), numbers["eta"]


def _words(entries: dict[str, Any]) -> list[str]:
    if not isinstance(command := entries.get("command") or [], list):
        raise UserError("`command` must be a list of words.")
    flags = itertools.dropwhile(lambda word: not word.startswith("--"), map(str, command))
    team = [f"--wandb.{key}={entries[key]}" for key in ("project", "entity") if entries.get(key)]
    return [*team, *(word for word in flags if not word.startswith("${"))]


def _word(value: object) -> str:
    return str(value or "").strip().lower()


def _is_count(value: object) -> bool:
    return type(value) is int and value > 0
