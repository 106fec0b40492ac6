"""Tiling's decisions against scikit-image's, and the memory of translating slide to slide."""

import tempfile
import time
from functools import partial
from pathlib import Path

import histosynth
from benchmarks import plain_tools
from benchmarks.harness import in_fresh_process, peak_megabytes
from benchmarks.inputs import repeated_slide


def tile_decisions() -> None:
    """Which of 256 regions are kept."""
    with tempfile.TemporaryDirectory() as folder:
        slide = repeated_slide(Path(folder, "slide.tif"), 16 * plain_tools.REGION)
        theirs = plain_tools.tile(slide, Path(folder, "theirs"))
        tiles = histosynth.tile(slide, Path(folder, "ours"))["slides"]["slide"]["tiles"]
    ours = {(tile["x"], tile["y"]) for tile in tiles}
    print(f"scikit-image keeps {len(theirs)} of 256 regions; {len(theirs ^ ours)} decisions differ")


def slide_memory() -> None:
    """Peak memory of a whole process, with a generator of `stain/fast-small`'s size."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        run = histosynth.fit("stain/fast-smoke", {"model.width": 16, "model.blocks": 2}, run_dir=root / "run")
        print("Slide to slide")
        for side in (4096, 16384):
            seconds, peak = in_fresh_process(partial(_translate, run, repeated_slide(root / f"{side}.tif", side)))
            print(f"  {side} px a side: {peak:.0f} MB, {seconds:.1f} s")


def _translate(run: Path, slide: Path) -> tuple[float, float]:
    model, began = histosynth.load(run), time.perf_counter()
    model.translate_slide(slide, slide.parent / "out")
    return time.perf_counter() - began, peak_megabytes()
