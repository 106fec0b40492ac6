"""Turning parameters into flags of `fit`, and trying them on its parser before any trial starts."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from data_modules.errors import UserError
from histosynth.runs.settings import as_words, parse
from histosynth.runs.sweeps.definition import Definition

_WHOLE_GRID_UP_TO, _MOST_VALUES = 12, 24


class Needs(NamedTuple):
    """The most devices that a trial takes, and whether every trial asks for a CPU."""

    devices: int
    cpu_only: bool


def trial_words(values: Mapping[str, Any], words: Sequence[str], size: str | None) -> list[str]:
    """A trial's parameters, after the `words` that all share. `size` picks that size of its recipe."""
    sized = {"config": f"{values['config']}-{size}"} if size else {}
    return [*words, *as_words({**values, **sized})]


def check_trials(definition: Definition, words: Sequence[str], size: str | None) -> Needs:
    """Refuse a mistyped flag or value."""
    given = {word.partition("=")[0].removeprefix("--") for word in words if word.startswith("--")}
    if twice := (given - {"config"}) & definition.parameters.keys():
        raise UserError(f"--{min(twice)} is given as a flag, but the sweep also sets it. Remove one.")
    if size and "config" not in definition.parameters:
        raise UserError("--size needs a sweep with recipes in its `config` parameter.")
    configs = []
    for values in _examples(definition):
        try:
            configs.append(parse("fit", trial_words(values, words, size)))
        except UserError as error:
            raise UserError(f"No trial was started, because {' '.join(as_words(values))} fails: {error}") from None
    trainers = [config["trainer"] for config in configs]
    if any(config["run_dir"] for config in configs):
        raise UserError("A sweep takes no run_dir: each trial gets a folder under --out.")
    if not all(str(trainer["devices"]).isdecimal() and int(trainer["devices"]) for trainer in trainers):
        raise UserError("In a sweep, trainer.devices must be a count. Choose the GPUs with CUDA_VISIBLE_DEVICES.")
    if any(trainer["num_nodes"] > 1 for trainer in trainers):
        raise UserError("Each trial of a sweep runs on one node. Remove trainer.num_nodes.")
    return Needs(max(int(t["devices"]) for t in trainers), all(t["accelerator"] == "cpu" for t in trainers))


def _examples(definition: Definition) -> Iterator[dict[str, Any]]:
    """A small grid whole. Otherwise every value at least once, and every flag with every config."""
    if definition.method == "grid" and len(grid := definition.grid()) <= _WHOLE_GRID_UP_TO:
        yield from map(definition.values, grid)
        return
    examples = {flag: parameter.examples() for flag, parameter in definition.parameters.items()}
    count = max(
        len(values) if flag == "config" else min(len(values), _MOST_VALUES) for flag, values in examples.items()
    )
    for at in range(count):
        yield {flag: values[at * len(values) // count] for flag, values in examples.items()}
