"""Images, slides and runs to time things on."""

import itertools
import json
import os
import shutil
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image

import histosynth
from benchmarks.harness import in_fresh_process, sample_data

_PHANTOMS = {"stain": "StainPhantoms", "fundus": "RetinaPhantoms"}
_LONG_RUN, _VALIDATE_EVERY = 100_000, 5000


def jpegs(folder: Path, source: str, count: int, side: int | None = None, quality: int = 95) -> Path:
    """The first images of a folder of the sample data, resized if a `side` is given."""
    folder.mkdir()
    for number, file in enumerate(sorted((sample_data() / source).rglob("*.jpg"))[:count]):
        image = Image.open(file)
        (image.resize((side, side)) if side else image).save(folder / f"{number}.jpg", quality=quality)
    assert number == count - 1
    return folder


def repeated_slide(path: Path, side: int) -> Path:
    """A JPEG pyramid made by repeating the real slide region, glass and all."""
    from data_modules.slides.pyramid import write_pyramid
    from data_modules.slides.reader import Slide

    slide = Slide(sample_data() / "slides/CMU-1-Small-Region.svs")
    scan = slide.read(0, 0, 0, *slide.levels[0])

    def render(left: int, top: int, width: int, height: int) -> Any:
        return scan.take(range(top, top + height), 0, mode="wrap").take(range(left, left + width), 1, mode="wrap")

    write_pyramid(path, render, (side, side), slide.microns_per_pixel, threads=2)
    return path


def briefly_trained(recipe: str, run: Path, flags: dict[str, Any] | None = None) -> Path:
    """A run of 20 steps on phantoms, unless `run` is there already."""
    usual = {"data": _PHANTOMS.get(recipe.partition("/")[0], "TissuePhantoms"), "trainer.max_steps": 20}
    usual |= {} if recipe.startswith("sr/") else {"extractor": "random"}
    if not run.exists():
        in_fresh_process(partial(_fit, recipe, usual | {"wandb.mode": "disabled"} | (flags or {}), run))
    return run


def _fit(recipe: str, flags: dict[str, Any], run: Path) -> None:
    histosynth.fit(recipe, flags | {"trainer.enable_progress_bar": False}, run_dir=run)


def long_runs(folder: Path, count: int) -> Path:
    """Copies of a real run, each with its own seed and score, and a hard link to a log of 100,000 rows."""
    if not (seed := folder.with_name("long run")).exists():
        briefly_trained("sr/fast-smoke", seed, {"data.size": 256})
        histosynth.test(seed)
        header, logged, *_, validated = (seed / "metrics.csv").read_text().splitlines()
        usual, rare = (line.partition(",")[2] for line in (logged, validated))
        rows = (f"{step},{usual if step % _VALIDATE_EVERY else rare}" for step in range(1, _LONG_RUN + 1))
        (seed / "metrics.csv").write_text("\n".join(itertools.chain([header], rows, [""])))
    for number in range(count):
        run = Path(shutil.copytree(seed, folder / f"run-{number}", copy_function=os.link))
        scores, config = json.loads((seed / "scores.json").read_text()), (seed / "config.yaml").read_text()
        scores["scores"]["psnr"] += number / 1000
        changed = {"scores.json": json.dumps(scores), "config.yaml": config.replace("thing: 0", f"thing: {number}")}
        for name, text in changed.items():
            (run / name).unlink()
            (run / name).write_text(text)
    return folder
