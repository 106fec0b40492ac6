"""Whether bf16 training reaches the scores of fp32."""

from functools import partial
from typing import Any

from benchmarks.harness import in_each_precision, in_fresh_process, score_curve
from benchmarks.sr_quality import validated_on_test
from benchmarks.synthesis_quality import FRECHET_DISTANCE, frechet_flags


def precision_quality() -> None:
    """The same seed and steps in fp32 and, where it is native, in bf16."""
    with validated_on_test() as root:
        _print_scores("sr/fast-small", {"data.root": root, "trainer.max_steps": 2000}, "psnr_gain")
    _print_scores("synthesis/fast-small", frechet_flags() | {"trainer.max_steps": 2000}, FRECHET_DISTANCE)


def _print_scores(recipe: str, flags: dict[str, Any], score: str) -> None:
    for precision, chosen in in_each_precision(flags).items():
        seconds, value = in_fresh_process(partial(score_curve, recipe, chosen, score))[-1]
        print(f"{recipe} in {precision}: {score} {value:.4g} after {seconds:.0f} s", flush=True)
