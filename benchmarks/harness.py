"""Measuring variants in turn, each in a fresh process so that none inherits another's settings."""

import os
import resource
import statistics
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

Result = TypeVar("Result")


def sample_data() -> Path:
    """The folder of real images."""
    if not (folder := os.environ.get("HISTOSYNTH_SAMPLE_DATA")):
        raise SystemExit("Set HISTOSYNTH_SAMPLE_DATA; docs/benchmarks.md says what it holds.")
    return Path(folder).absolute()


def in_fresh_process(function: Callable[[], Result]) -> Result:
    """Call a picklable function in a new process."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function).result()


def alternate(variants: Mapping[str, Callable[[], Result]], rounds: int = 3) -> dict[str, list[Result]]:
    """Each variant's results from `rounds` turns, or as many as `ROUNDS` says."""
    results: dict[str, list[Result]] = {name: [] for name in variants}
    for _ in range(int(os.environ.get("ROUNDS", rounds))):
        for name, measure in variants.items():
            results[name].append(in_fresh_process(measure))
    return results


def compare_rates(title: str, unit: str, variants: Mapping[str, Callable[[], float]], rounds: int = 3) -> None:
    """Print each variant's median rate, and its ratio to the first."""
    rates = alternate(variants, rounds)
    baseline = statistics.median(next(iter(rates.values())))
    print(title)
    for name, measured in rates.items():
        rate, spread = statistics.median(measured), f"{min(measured):.4g} to {max(measured):.4g}"
        print(f"  {name:44}{rate:10.4g} {unit} ({spread}){rate / baseline:8.2f}x", flush=True)


def fit_metrics(recipe: str, flags: Mapping[str, Any]) -> list[dict[str, float]]:
    """Train in a scratch folder, or under `KEEP_RUNS` if that is set, and return the logged rows."""
    import histosynth
    from histosynth.callbacks.csv_sink import read_metrics

    with tempfile.TemporaryDirectory() as folder:
        place = {"trainer.default_root_dir": os.environ.get("KEEP_RUNS") or folder}
        run = histosynth.fit(recipe, {"trainer.enable_progress_bar": False, **place, **flags})
        return read_metrics(run / "metrics.csv")


def print_curve(name: str, curve: list[tuple[float, float]]) -> None:
    """Print scores against training seconds."""
    print(f"  {name}: " + ", ".join(f"{score:.4g} at {seconds:.0f} s" for seconds, score in curve), flush=True)


def score_curve(recipe: str, flags: Mapping[str, Any], score: str) -> list[tuple[float, float]]:
    """A validation score against training seconds."""
    return [(row["train/seconds"], row[f"val/{score}"]) for row in fit_metrics(recipe, flags) if f"val/{score}" in row]


def default_precision() -> str:
    """What `fit` trains in here."""
    from histosynth.hardware import has_native_bf16, pick_device

    return "bf16" if has_native_bf16(pick_device()) else "fp32"


def in_each_precision(flags: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """These flags for fp32 and, if that is another, for the default precision."""
    return {name: {**flags, "trainer.precision": name.removeprefix("fp")} for name in ("fp32", default_precision())}


def peak_megabytes() -> float:
    """The most memory that this process, or any that it started, has held. `getrusage` would add the parent's."""
    own = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    return max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) / 1024
