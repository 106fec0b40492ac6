"""For each command: its input at a `scale` of 1 or 10, and its baseline."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.harness import sample_data
from benchmarks.inputs import briefly_trained, jpegs, long_runs, repeated_slide
from benchmarks.plain_tools import REGION

_TISSUE, _EXTRACTOR, _ONE_BY_ONE = "prostate-tma/train", "inception_v3.tv_in1k", "one image at a time"


class Case(NamedTuple):
    """Both sides write under `out` in the scratch folder, if anywhere.

    Attributes:
        baselines: By name, a function in this package and its arguments.
        precision: `fp32`; empty with no network; `training` for that default; or a run, for what `load` chooses.
        again: Names a second call, which finds the cache of the first.
    """

    input: str
    words: list[Any]
    baselines: dict[str, tuple[Any, ...]]
    precision: str | Path = "fp32"
    again: str = ""


def _sr(root: Path) -> Path:
    return briefly_trained("sr/fast-small", root / "sr")


def _training(root: Path, steps: int, words: list[Any]) -> Case:
    plain = "plain_models.train", _sr(root), sample_data() / "prostate-tma", steps, root / "out"
    return Case(f"{steps:,} steps", words, {"a plain loop on torchvision's loader": plain}, "training")


def _fit(root: Path, scale: int) -> Case:
    flags = ["--data.root", sample_data() / "prostate-tma", "--trainer.max_steps", 60 * scale]
    return _training(root, 60 * scale, ["fit", "--config", "sr/fast-small", *flags, "--run_dir", root / "out"])


def _resume(root: Path, scale: int) -> Case:
    flags = {"data": "ImageFolder", "data.root": sample_data() / "prostate-tma", "wandb.mode": "offline"}
    run = shutil.copytree(briefly_trained("sr/fast-small", root / "begun", flags), root / f"begun{scale}")
    return _training(root, 60 * scale, ["resume", run, "--trainer.max_steps", 20 + 60 * scale])


def _test(root: Path, scale: int) -> Case:
    images = jpegs(root / f"in{scale}", _TISSUE, 8 * scale, 700)
    words = ["test", _sr(root), "--data", "ImageFolder", "--data.root", images]
    return Case(f"{8 * scale} of 700 px", words, {"torchmetrics": ("plain_models.score", _sr(root), images)})


def _converting(command: str, function: str, run: Path, images: Path, size: str) -> Case:
    plain = f"plain_models.{function}", run, images, (out := run.parent / "out")
    return Case(size, [command, run, images, "--out", out], {_ONE_BY_ONE: plain}, run)


def _upscale(root: Path, scale: int) -> Case:
    images = jpegs(root / f"in{scale}", _TISSUE, 16 * scale, 187)
    return _converting("upscale", "convert", _sr(root), images, f"{16 * scale} of 187 px")


def _translate(root: Path, scale: int) -> Case:
    run, images = (
        briefly_trained("stain/fast-small", root / "run"),
        jpegs(root / f"in{scale}", _TISSUE, 16 * scale, 512),
    )
    return _converting("translate", "convert", run, images, f"{16 * scale} of 512 px")


def _annotate(root: Path, scale: int) -> Case:
    run = briefly_trained("fundus/segmenter-small", root / "run", {"data.count": 20})
    images = jpegs(root / f"in{scale}", "idrid/graded/images", 4 * scale)
    return _converting("annotate", "annotate", run, images, f"{4 * scale} photographs")


def _generate(root: Path, scale: int) -> Case:
    run, count = briefly_trained("synthesis/fast-small", root / "run"), 200 * scale
    words, plain = ["generate", run, "--count", count], ("plain_models.generate", run, count, root / "out")
    return Case(f"{count:,} of 96 px", [*words, "--out", root / "out"], {_ONE_BY_ONE: plain}, run)


def _evaluate(root: Path, scale: int) -> Case:
    real, generated = (jpegs(root / f"{side}{scale}", f"pcam/{side}", 20 * scale) for side in ("train", "valid"))
    baselines = {
        name: (f"plain_scores.{function}_sets", _EXTRACTOR, real, generated)
        for name, function in (("torchmetrics", "torchmetrics"), ("torch-fidelity", "fidelity"))
    }
    words = ["evaluate", "--real", real, "--generated", generated, "--extractor", _EXTRACTOR]
    return Case(f"{20 * scale} a side", words, baselines, again="real features cached")


def _paired(root: Path, scale: int) -> Case:
    real, generated = (jpegs(root / f"in{scale}-{quality}", _TISSUE, 16 * scale, 700, quality) for quality in (95, 50))
    words = ["evaluate", "--paired", "--real", real, "--generated", generated]
    return Case(f"{16 * scale} pairs of 700 px", words, {"torchmetrics": ("plain_scores.score_pairs", real, generated)})


def _tile(root: Path, scale: int) -> Case:
    slide = repeated_slide(root / f"{scale}.tif", (across := int((26 * scale) ** 0.5)) * REGION)
    plain = {"scikit-image": ("plain_tools.tile", slide, root / "out")}
    return Case(f"{across**2} regions", ["tile", slide, "--out", root / "out"], plain, "")


def _compare(root: Path, scale: int) -> Case:
    runs = long_runs(root / f"runs{scale}", 20 * scale)
    plain = {"pandas, only reading the logs": ("plain_tools.read_logs", runs)}
    return Case(f"{20 * scale} runs of 100,000 steps", ["compare", runs, "--out", root / "out/page.html"], plain, "")


def _sweep(root: Path, scale: int) -> Case:
    parameters = {"config": {"value": "sr/fast-smoke"}, "seed_everything": {"values": list(range(scale))}}
    (file := root / "sweep.yaml").write_text(json.dumps({"method": "grid", "parameters": parameters}))
    plain = {"`fit` and `test` in turn": ("plain_tools.trials_in_turn", "sr/fast-smoke", scale, root / "out")}
    return Case(f"{scale} smoke trial(s)", ["sweep", file, "--out", root / "out"], plain, "training")


def _export(root: Path, scale: int) -> Case:
    run = briefly_trained("sr/fast-small", root / f"run{scale}", {"model.generator.depth": 10 * scale})
    plain = {"`torch.onnx.export`, unchecked": ("plain_models.export", run, root / "out")}
    return Case(f"{10 * scale} layers, to ONNX", ["export", run, "--out", root / "out/model.onnx"], plain)


CASES: dict[str, Callable[[Path, int], Case]] = {
    function.__name__.removeprefix("_"): function
    for function in (
        *(_fit, _resume, _test, _upscale, _translate, _generate, _annotate),
        *(_evaluate, _paired, _tile, _compare, _sweep, _export),
    )
}
