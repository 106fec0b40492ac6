"""Frechet distance against training time: `synthesis/fast` and the hybrid, at the small size."""

from functools import partial

from benchmarks.harness import in_fresh_process, print_curve, sample_data, score_curve

_EXTRACTOR = "inception_v3.tv_in1k"


def synthesis_quality() -> None:
    """1,000 samples against 1,000 training patches."""
    scores = {"extractor": _EXTRACTOR, "scores.val_samples": 1000, "scores.against": "train"}
    print(f"fid_{_EXTRACTOR} against training seconds")
    for recipe, every in (("synthesis/fast-small", 600), ("synthesis/hybrid-small", 120)):
        length = {"trainer.max_steps": 2 * every, "trainer.val_check_interval": every}
        flags = {"data.root": sample_data() / "pcam", **scores, **length}
        print_curve(recipe, in_fresh_process(partial(score_curve, recipe, flags, f"fid_{_EXTRACTOR}")))
