"""Stain translation: against the truth on phantoms, and against training time on real images."""

import itertools
import sys
import tempfile
from pathlib import Path
from typing import Any

from skimage.data import immunohistochemistry

import histosynth
from benchmarks.harness import print_curve, sample_data
from data_modules.files import find_images
from data_modules.images import read_image
from data_modules.png import write_png
from histosynth.callbacks.csv_sink import read_metrics

_SIDE = 96
_SHOWN = ("kid", "reinhard_kid", "real_kid", "mae", "reinhard_mae", "positives", "chroma", "lum", "glass", "stain")
_PHANTOM_STEPS = {"stain/fast-small": 1000, "stain/cyclegan-small": 1500, "stain/xai_cyclegan-small": 2500}


def stain_phantoms() -> None:
    """Unpaired training on phantoms, scored against their true p63 rendering."""
    for recipe, steps in _PHANTOM_STEPS.items():
        data = {"data": "StainPhantoms", "data.count": 400, "data.size": 128, "extractor": "random"}
        _train_and_report(recipe, data | {"trainer.max_steps": steps, "trainer.val_check_interval": 500})


def stain_fast_curve() -> None:
    """`stain/fast-small` from H&E to DAB."""
    _on_real_images("stain/fast-small", {"trainer.max_steps": 3000, "trainer.val_check_interval": 750})


def stain_cyclegan_curve() -> None:
    """`stain/cyclegan-small` on the same images, for a little over 40 minutes."""
    length = {"trainer.max_steps": -1, "trainer.max_time": "00:00:42:00", "trainer.val_check_interval": "00:00:05:00"}
    _on_real_images("stain/cyclegan-small", length)


def write_he_and_dab(root: Path) -> None:
    """Prostate H&E at half size, and overlapping crops of scikit-image's one DAB image, with its splits apart."""
    for file in find_images(sample_data() / "prostate-tma"):
        image = read_image(file)[:750, :750].reshape(375, 2, 375, 2, 3).mean((1, 3)).round().astype("uint8")
        if file.parent.name == "train":
            write_png(root / "he/train" / f"{file.stem}.png", image)
            continue
        split = ("val", "test")[int(file.stem.rpartition("im")[2]) % 2]
        for y, x in itertools.product((10, 140, 270), repeat=2):
            write_png(root / "he" / split / f"{file.stem}_x{x}_y{y}.png", image[y : y + _SIDE, x : x + _SIDE])
    dab = immunohistochemistry()
    for split, region in {"train": dab[:, :384], "val": dab[:256, 384:], "test": dab[256:, 384:]}.items():
        for y, x in itertools.product(*(range(0, length - _SIDE + 1, 16) for length in region.shape[:2])):
            write_png(root / "dab" / split / f"{split}-{y}-{x}.png", region[y : y + _SIDE, x : x + _SIDE])


def _on_real_images(recipe: str, length: dict[str, Any]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_he_and_dab(root := Path(folder))
        data = {"data.source": root / "he", "data.target": root / "dab", "data.eval_crop": _SIDE}
        _train_and_report(
            recipe, data | {"scores.against": "train", "scores.val_samples": 100, "scores.samples": 144} | length
        )


def _train_and_report(recipe: str, flags: dict[str, Any]) -> None:
    """The run is kept under runs/, so that its pictures can be seen."""
    run = histosynth.fit(recipe, flags | {"trainer.enable_progress_bar": False})
    rows = read_metrics(run / "metrics.csv")
    score = next(name for name in rows[-1] if name.startswith("val/kid"))
    print_curve(f"{recipe} in {run}, {score}", [(row["train/seconds"], row[score]) for row in rows if score in row])
    scores = histosynth.test(run).scores
    print("    test: " + ", ".join(f"{name} {value:.4g}" for name, value in scores.items() if name.startswith(_SHOWN)))
    sys.stdout.flush()
