"""One function per command: it calls the Python API and prints. Its docstring is the command's help."""

import textwrap
from argparse import Namespace
from typing import Any

import histosynth
from data_modules.errors import UserError
from histosynth.metrics.results import Results


def demo(arguments: Namespace, flags: list[str]) -> None:
    """Train and score on built-in data, and write a report."""
    print(f"Open {histosynth.demo(arguments.out)}")


def recipes(arguments: Namespace, flags: list[str]) -> None:
    """List the recipes and what each needs."""
    listed = histosynth.recipes()
    width = max(len(recipe.name) for recipe in listed) + 2
    for name, about, needs in listed:
        print(textwrap.fill(about, 118, initial_indent=name.ljust(width), subsequent_indent=" " * width))
        print(f"{'':{width}}Needs: {needs}")


def fit(arguments: Namespace, flags: list[str]) -> None:
    """Train a model from a recipe or a config file."""
    _announce(histosynth.fit(flags=flags))


def resume(arguments: Namespace, flags: list[str]) -> None:
    """Continue a run exactly where it stopped."""
    _announce(histosynth.resume(arguments.run, flags, trust=arguments.trust))


def test(arguments: Namespace, flags: list[str]) -> None:
    """Score a run on its held-out split, and write scores.json."""
    results = histosynth.test(arguments.run, flags, trust=arguments.trust)
    if _is_first_rank():
        _print_results(results, arguments.json)


def upscale(arguments: Namespace, flags: list[str]) -> None:
    """Enlarge images with a trained model."""
    options = _given(tile=arguments.tile, overwrite=arguments.overwrite)
    written = _load(arguments, "sr").upscale_files(arguments.input, arguments.out, **options)
    print(f"Wrote {len(written)} image(s) to {arguments.out}")


def evaluate(arguments: Namespace, flags: list[str]) -> None:
    """Score a folder of generated images against real ones."""
    results = histosynth.evaluate(arguments.real, arguments.generated, paired=arguments.paired, device=arguments.device)
    _print_results(results, arguments.json)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _load(arguments: Namespace, kind: str) -> Any:
    model = histosynth.load(
        arguments.run, device=arguments.device, precision=arguments.precision, trust=arguments.trust
    )
    if model.task.kind != kind:
        raise UserError(f"`{arguments.command}` needs a {kind} run, and {arguments.run} is a {model.task.kind} run.")
    return model


def _is_first_rank() -> bool:
    from histosynth.runs.ranks import is_first_rank

    return is_first_rank()


def _announce(run: object) -> None:
    if _is_first_rank():
        print(f"Trained {run}. Score it with: histosynth test {run}")


def _print_results(results: Results, as_json: bool) -> None:
    if as_json:
        print(results.to_json(), end="")
        return
    width = max(map(len, [*results.scores, *results.protocol])) + 2
    for name, score in results.scores.items():
        print(f"{name:{width}}{score:.4f}")
    print()
    for name, fact in results.protocol.items():
        if fact not in (None, {}, []):
            print(
                f"{name:{width}}{'; '.join(f'{k}: {v}' for k, v in fact.items()) if isinstance(fact, dict) else fact}"
            )
