"""Baselines that need no network: tiling with scikit-image, reading logs with pandas, and a sweep as a shell loop."""

import itertools
import subprocess
import sys
from pathlib import Path

REGION = 1024


def tile(path: Path, out: Path) -> set[tuple[int, int]]:
    """Read regions at full resolution, on one core as scikit-image works. Return the places of those with tissue."""
    import cv2
    from skimage.filters.rank import entropy
    from skimage.morphology import disk

    from data_modules.slides.reader import Slide

    out.mkdir()
    slide, kept = Slide(path), set()
    for x, y in itertools.product(*(range(0, side - REGION + 1, REGION) for side in slide.levels[0])):
        small = cv2.resize(slide.read(0, x, y, REGION, REGION), (256, 256), interpolation=cv2.INTER_AREA)
        if entropy(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), disk(20)).mean() > 3:
            kept.add((x, y))
            cv2.imwrite(str(out / f"{x}_{y}.png"), small)
    return kept


def read_logs(runs: Path) -> None:
    """Only read every run's curves."""
    import pandas

    for file in runs.glob("*/metrics.csv"):
        pandas.read_csv(file)


def trials_in_turn(recipe: str, count: int, out: Path) -> None:
    """`fit` and `test` for each seed."""
    for seed in map(str, range(count)):
        run = str(out / seed)
        for words in (["fit", "--config", recipe, "--seed_everything", seed, "--run_dir", run], ["test", run]):
            subprocess.run([sys.executable, "-m", "histosynth", *words], check=True, capture_output=True)
