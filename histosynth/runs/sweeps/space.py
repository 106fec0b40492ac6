"""The parameters of W&B's sweep format."""

import bisect
import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

from data_modules.errors import UserError, name_some

_KEYS = {"value", "values", "probabilities", "distribution", "min", "max", "q", "mu", "sigma"}
_LARGEST_GRID = 100_000


@dataclass(frozen=True)
class Parameter:
    """A list of `choices` to take an index of, or a `quantile` function to take a number from 0 to 1 to."""

    choices: list[Any] | None = None
    quantile: Callable[[float], Any] | None = None

    def value(self, draw: float) -> Any:
        return self.quantile(min(max(draw, 1e-9), 1 - 1e-9)) if self.quantile else (self.choices or [])[int(draw)]

    def examples(self) -> list[Any]:
        """The values that are tried on the parser before the sweep starts."""
        return self.choices or [self.value(0.1), self.value(0.9)]


def read_parameters(entries: object, grid: bool, prefix: str = "") -> dict[str, Parameter]:
    """By `fit` flag. Nested groups are joined with dots."""
    if not isinstance(entries, Mapping) or not entries:
        raise UserError("`parameters` must map each flag of `fit` to its `value`, `values`, or `min` and `max`.")
    parameters: dict[str, Parameter] = {}
    for name, entry in entries.items():
        flag = prefix + str(name).strip().removeprefix("--")
        if isinstance(entry, Mapping) and "parameters" in entry:
            parameters |= read_parameters(entry["parameters"], grid, f"{flag}.")
            continue
        try:
            parameters[flag] = _parameter(entry, grid)
        except KeyError as error:
            raise UserError(f"The parameter {flag} lacks {error}.") from None
        except (ValueError, TypeError, ArithmeticError) as error:
            raise UserError(f"The parameter {flag} is not valid: {error}.") from None
    if grid and math.prod(len(parameter.examples()) for parameter in parameters.values()) > _LARGEST_GRID:
        raise UserError(f"The grid has more than {_LARGEST_GRID:,} points. Use `method: random`.")
    return parameters


def _parameter(entry: Any, grid: bool) -> Parameter:
    if not isinstance(entry, Mapping):
        raise ValueError("write {value: ...}, {values: [...]} or {min: ..., max: ...}")
    if unknown := entry.keys() - _KEYS:
        raise ValueError(f"it has the unknown key {name_some(unknown)}")
    if sum(key in entry for key in ("value", "values", "min")) > 1:
        raise ValueError("give only one of `value`, `values` and a range")
    if "value" in entry:
        return Parameter([entry["value"]])
    if "values" in entry:
        return _listed(entry["values"], None if grid else entry.get("probabilities"))
    whole = all(isinstance(entry.get(end), int) for end in ("min", "max"))
    name = str(entry.get("distribution") or ("int_uniform" if whole else "uniform")).lower()
    if grid and name in ("int_uniform", "q_uniform"):
        low, high, step = (float(x) for x in (entry["min"], entry["max"], entry.get("q", 1)))
        count = min(int((high - low) / step + 1e-9) + 1, _LARGEST_GRID + 1)
        return _listed([_tidy(low + at * step) for at in range(count)], None)
    if grid:
        raise ValueError("a grid needs `values`, or a range of whole numbers")
    parameter = Parameter(quantile=_quantile(name, entry))
    parameter.examples()
    return parameter


def _listed(values: object, probabilities: Any) -> Parameter:
    if not isinstance(values, list) or not values:
        raise ValueError("`values` must be a list of at least one, and `min` at most `max`")
    if probabilities is None:
        return Parameter(values)
    bounds = list(itertools.accumulate(map(float, probabilities)))
    if len(bounds) != len(values) or not math.isclose(bounds[-1], 1, abs_tol=1e-6):
        raise ValueError("`probabilities` must have one entry for each value, and sum to 1")
    return Parameter(values, lambda share: values[bisect.bisect(bounds, share * bounds[-1])])


def _quantile(name: str, entry: Mapping[str, Any]) -> Callable[[float], float]:
    if name.startswith("q_"):
        inner, step = _quantile(name.removeprefix("q_"), entry), float(entry.get("q", 1))
        return lambda share: _tidy(round(inner(share) / step) * step)
    if name in ("normal", "log_normal"):
        normal = NormalDist(float(entry.get("mu", 0)), float(entry.get("sigma", 1)))
        return normal.inv_cdf if name == "normal" else lambda share: math.exp(normal.inv_cdf(share))
    low, high = float(entry["min"]), float(entry["max"])  # YAML reads 1e-4 as text.
    if low > high or (name.endswith("_values") and low <= 0):
        raise ValueError("`min` must be at most `max`, and above zero on a log scale")
    quantiles: dict[str, Callable[[float], float]] = {
        "uniform": lambda share: low + share * (high - low),
        "int_uniform": lambda share: math.floor(low + share * (high - low + 1)),
        "log_uniform": lambda share: math.exp(low + share * (high - low)),
        "inv_log_uniform": lambda share: math.exp(-low - share * (high - low)),
        "log_uniform_values": lambda share: low * (high / low) ** share,
        "inv_log_uniform_values": lambda share: low * (high / low) ** share,
    }
    if name not in quantiles:
        raise ValueError(f"the distribution {name} is not one of {', '.join(quantiles)}, normal or log_normal")
    return quantiles[name]


def _tidy(number: float) -> float:
    return round(number) if math.isclose(number, round(number)) else float(f"{number:.12g}")
