"""Commands from files to files, on a small input and one ten times larger."""

import contextlib
import io
import shutil
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image

import histosynth
from benchmarks.harness import in_fresh_process, peak_megabytes, sample_data, write_table
from histosynth.cli.main import main

_RUNS = {"upscale": "sr/fast-small", "translate": "stain/fast-small", "generate": "synthesis/fast-small"}
_HEADER = [
    "Command",
    "Images",
    "Baseline, in fp32",
    "Ours",
    "Python call",
    "Ratio",
    "Whole command",
    "Ratio",
    "Peak MB",
]


def commands() -> None:
    """Each runs in a fresh process. A whole command includes Python's start and the imports, on both sides."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        runs = {command: in_fresh_process(partial(_briefly_trained, recipe, root)) for command, recipe in _RUNS.items()}
        for command, counts in {"upscale": (16, 160), "translate": (16, 160), "generate": (200, 2000)}.items():
            precision, side = in_fresh_process(partial(_precision, runs[command])), 187 if command == "upscale" else 512
            for count in counts:
                source = count if command == "generate" else _images(root / f"{command}{count}", count, side)
                words = [command, runs[command], *(["--count"] if command == "generate" else []), source, "--out"]
                baseline = "generate" if command == "generate" else "convert", runs[command], source, root / "out"
                rows.append(
                    [f"`{command}`", *_row(count, "one at a time", precision, baseline, [*words, root / "out"])]
                )
        for count in (16, 160):
            real, generated = (
                _images(root / f"{n}-{count}", count, 700, quality) for n, quality in enumerate((95, 50))
            )
            words = ["evaluate", "--paired", "--real", real, "--generated", generated]
            baseline_pairs = "score_pairs", real, generated
            rows.append(["`evaluate --paired`", *_row(count, "torchmetrics", "fp32", baseline_pairs, words)])
    write_table("commands", _HEADER, rows)


def _row(count: int, name: str, precision: str, baseline: tuple[Any, ...], words: list[Any]) -> list[str]:
    (their_call, their_whole, their_peak), (call, whole, peak) = (
        _measured(partial(_plain, *baseline)),
        _measured(partial(_ours, [str(word) for word in words])),
    )
    times = [(f"{a:.1f} s, from {b:.1f}", f"{b / a:.1f}x") for a, b in ((call, their_call), (whole, their_whole))]
    return [f"{count:,}", name, precision, *times[0], *times[1], f"{peak:,.0f}, from {their_peak:,.0f}"]


def _measured(work: Callable[[], float]) -> tuple[float, float, float]:
    began = time.perf_counter()
    call, peak = in_fresh_process(partial(_with_peak, work))
    return call, time.perf_counter() - began, peak


def _with_peak(work: Callable[[], float]) -> tuple[float, float]:
    return work(), peak_megabytes()


def _plain(function: str, *arguments: Any) -> float:
    from benchmarks import plain

    began = time.perf_counter()
    getattr(plain, function)(*arguments)
    seconds = time.perf_counter() - began
    if function != "score_pairs":
        shutil.rmtree(arguments[-1])
    return seconds


def _ours(words: list[str]) -> float:
    """A command only parses and calls the API, so after the imports this is the Python call."""
    getattr(histosynth, "evaluate" if words[0] == "evaluate" else "load")
    began = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        assert main(words) == 0
    seconds = time.perf_counter() - began
    if "--out" in words:
        shutil.rmtree(words[-1])
    return seconds


def _briefly_trained(recipe: str, root: Path) -> Path:
    flags: dict[str, Any] = {"data": "StainPhantoms" if "stain" in recipe else "TissuePhantoms", "extractor": "random"}
    flags |= {"trainer.max_steps": 40, "trainer.default_root_dir": root, "wandb.mode": "disabled"}
    return histosynth.fit(recipe, flags)


def _precision(run: Path) -> str:
    return {"torch.float32": "fp32", "torch.bfloat16": "bf16"}[str(histosynth.load(run).dtype)]


def _images(folder: Path, count: int, side: int, quality: int = 95) -> Path:
    folder.mkdir()
    for number, file in enumerate(sorted((sample_data() / "prostate-tma/train").rglob("*.*"))[:count]):
        Image.open(file).resize((side, side)).save(folder / f"{number}.jpg", quality=quality)
    return folder
