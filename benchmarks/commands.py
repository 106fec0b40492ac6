"""Each command and its Python call beside a baseline, on a small input and on one ten times larger."""

import contextlib
import io
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import histosynth
from benchmarks.command_cases import CASES, Case
from benchmarks.harness import default_precision, in_fresh_process, peak_megabytes
from benchmarks.tables import write_rows
from histosynth.cli.main import import_for, main

_HEADER = ["Command", "Input", "Baseline", "Precision", "Python call, s", "Whole command, s", "Peak MB"]


class _Cost(NamedTuple):
    call: float
    whole: float
    peak: float


def time_command(name: str) -> None:
    """Every side runs in a fresh process. A whole command includes Python's start and the imports."""
    with tempfile.TemporaryDirectory() as folder:
        rows = [row for scale in (1, 10) for row in _rows(Path(folder), CASES[name](Path(folder), scale))]
    write_rows("commands", _HEADER, rows)


def _rows(root: Path, case: Case) -> Iterator[list[str]]:
    def measured(work: Callable[[], float]) -> _Cost:
        began = time.perf_counter()
        call, peak = in_fresh_process(partial(_with_peak, work))
        whole = time.perf_counter() - began
        shutil.rmtree(root / "out", ignore_errors=True)
        return _Cost(call, whole, peak)

    shutil.rmtree(root / "cache", ignore_errors=True)
    words, precision = [str(word) for word in case.words], in_fresh_process(partial(_precisions, case))
    theirs = {name: measured(partial(_baseline, *call)) for name, call in case.baselines.items()}
    title, ours = f"`{' '.join(words[: 2 if '--paired' in words else 1])}`", partial(_ours, words, root / "cache")
    for again in ["", case.again] if case.again else [""]:
        cost = measured(ours)
        for name, other in list(theirs.items())[: 1 if again else None]:
            times = [f"{a:.1f} / {b:.1f} = **{a / b:.1f}x**" for a, b in zip(other[:2], cost[:2], strict=True)]
            size = ", ".join(filter(None, [case.input, again]))
            yield [title, size, name, precision, *times, f"{other.peak:,.0f} / {cost.peak:,.0f}"]


def _with_peak(work: Callable[[], float]) -> tuple[float, float]:
    with contextlib.redirect_stdout(io.StringIO()):
        return work(), peak_megabytes()


def _baseline(path: str, *arguments: Any) -> float:
    module, name = path.split(".")
    function, began = getattr(import_module(f"benchmarks.{module}"), name), time.perf_counter()
    function(*arguments)
    return time.perf_counter() - began


def _ours(words: list[str], cache: Path) -> float:
    """A command only parses and calls the API, so after the imports this is the Python call."""
    os.environ["HISTOSYNTH_CACHE"] = str(cache)
    import_for(words[0])
    began = time.perf_counter()
    assert main(words) == 0
    return time.perf_counter() - began


def _precisions(case: Case) -> str:
    """The baseline's, and ours."""
    if isinstance(case.precision, Path):
        return f"fp32 / {'bf16' if 'bfloat16' in str(histosynth.load(case.precision).dtype) else 'fp32'}"
    ours = default_precision() if case.precision == "training" else case.precision
    return ours and f"{ours if case.words[0] == 'sweep' else 'fp32'} / {ours}"
