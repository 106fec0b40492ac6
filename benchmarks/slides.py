"""Tiling against scikit-image's entropy, and the memory of translating slide to slide."""

import itertools
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import histosynth
from benchmarks.harness import in_fresh_process, peak_megabytes, sample_data
from data_modules.images import Pixels
from data_modules.slides.pyramid import write_pyramid
from data_modules.slides.reader import Slide

_REGION = 1024


def _repeated_slide(path: Path, side: int) -> Path:
    """A JPEG pyramid made by repeating the real slide region, glass and all."""
    slide = Slide(sample_data() / "slides/CMU-1-Small-Region.svs")
    scan = slide.read(0, 0, 0, *slide.levels[0])

    def render(left: int, top: int, width: int, height: int) -> Pixels:
        return scan.take(range(top, top + height), 0, mode="wrap").take(range(left, left + width), 1, mode="wrap")

    write_pyramid(path, render, (side, side), slide.microns_per_pixel, threads=2)
    return path


def slide_tiling() -> None:
    """1024 px regions to 256 px PNG tiles. The baseline reads at full resolution, on one core as scikit-image does."""
    from skimage.filters.rank import entropy
    from skimage.morphology import disk

    with tempfile.TemporaryDirectory() as folder:
        root, side = Path(folder), 16 * _REGION
        path, theirs = _repeated_slide(root / "slide.tif", side), set()
        places = list(itertools.product(range(0, side, _REGION), repeat=2))
        began, slide = time.perf_counter(), Slide(path)
        for x, y in places:
            tile = cv2.resize(slide.read(0, x, y, _REGION, _REGION), (256, 256), interpolation=cv2.INTER_AREA)
            if entropy(cv2.cvtColor(tile, cv2.COLOR_RGB2GRAY), disk(20)).mean() > 3:
                theirs.add((x, y))
                cv2.imwrite(str(root / f"{x}_{y}.png"), tile)
        baseline, seconds = time.perf_counter() - began, []
        for attempt in range(3):
            began = time.perf_counter()
            tiles = histosynth.tile(path, root / f"out{attempt}")["slides"]["slide"]["tiles"]
            seconds.append(time.perf_counter() - began)
    ours, differing = float(np.median(seconds)), len(theirs ^ {(tile["x"], tile["y"]) for tile in tiles})
    print(f"Tiling {len(places)} regions, {len(theirs)} with tissue")
    print(f"  scikit-image {len(places) / baseline:.1f}/s; tile {len(places) / ours:.0f}/s: {baseline / ours:.1f}x")
    print(f"  {differing} decisions differ")


def slide_memory() -> None:
    """Peak memory of a whole process, with a generator of `stain/fast-small`'s size."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        run = histosynth.fit("stain/fast-smoke", {"model.width": 16, "model.blocks": 2}, run_dir=root / "run")
        print("Slide to slide")
        for side in (4096, 16384):
            seconds, peak = in_fresh_process(partial(_translate, run, _repeated_slide(root / f"{side}.tif", side)))
            print(f"  {side} px a side: {peak:.0f} MB, {seconds:.1f} s")


def _translate(run: Path, slide: Path) -> tuple[float, float]:
    model, began = histosynth.load(run), time.perf_counter()
    model.translate_slide(slide, slide.parent / "out")
    return time.perf_counter() - began, peak_megabytes()
