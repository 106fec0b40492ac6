"""Frechet distance against training time: `synthesis/fast` and the hybrid, at the small size."""

from functools import partial
from typing import Any

from benchmarks.harness import in_fresh_process, print_curve, sample_data, score_curve

_EXTRACTOR = "inception_v3.tv_in1k"
FRECHET_DISTANCE = f"fid_{_EXTRACTOR}"


def frechet_flags() -> dict[str, Any]:
    """Validate 1,000 samples against 1,000 training patches."""
    scores = {"extractor": _EXTRACTOR, "scores.val_samples": 1000, "scores.against": "train"}
    return {"data.root": sample_data() / "pcam", **scores}


def synthesis_quality() -> None:
    """Two points of each curve."""
    print(f"{FRECHET_DISTANCE} against training seconds")
    for recipe, every in (("synthesis/fast-small", 600), ("synthesis/hybrid-small", 120)):
        flags = frechet_flags() | {"trainer.max_steps": 2 * every, "trainer.val_check_interval": every}
        print_curve(recipe, in_fresh_process(partial(score_curve, recipe, flags, FRECHET_DISTANCE)))
