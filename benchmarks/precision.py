"""Whether bf16 training reaches the scores of fp32."""

from functools import partial

from benchmarks.harness import in_fresh_process, sample_data, score_curve
from benchmarks.synthesis_quality import FRECHET_DISTANCE, frechet_flags


def precision_quality() -> None:
    """The same seed and steps in both. Without native bf16 this is very slow."""
    settings = {
        "sr/fast-small": ("psnr_gain", {"data.root": sample_data() / "prostate-tma", "trainer.max_steps": 2000}),
        "synthesis/fast-small": (FRECHET_DISTANCE, frechet_flags() | {"trainer.max_steps": 1900}),
    }
    for recipe, (score, flags) in settings.items():
        for precision in ("32", "bf16"):
            curve = in_fresh_process(partial(score_curve, recipe, flags | {"trainer.precision": precision}, score))
            print(f"{recipe} in {precision}: {score} {curve[-1][1]:.4g} after {curve[-1][0]:.0f} s", flush=True)
