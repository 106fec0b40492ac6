"""The hybrid generator at its published size: the cost of each ablation, and a few training steps."""

import time

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.harness import fit_metrics, peak_megabytes
from histosynth.hardware import keep_freed_memory, use_channels_last
from histosynth.tasks.synthesis.hybrid_generator import HybridGenerator

_ABLATIONS = {"full": (True, 64), "without VWMA": (False, 64), "without SFM": (True, 0), "without both": (False, 0)}


@torch.no_grad()
def hybrid_ablations() -> None:
    """One 512 px image, in bf16 on the CPU. Operations count products and sums in convolutions and matrix products."""
    keep_freed_memory()
    print("The hybrid generator at 512 px")
    for name, options in _ABLATIONS.items():
        with torch.device("meta"), FlopCounterMode(display=False) as counter:
            shell = HybridGenerator(512, 512, 0, *options).requires_grad_(False)
            shell(torch.randn(1, shell.latent_size))
        generator, seconds = use_channels_last(HybridGenerator(512, 512, 0, *options)), []
        for _ in range(3):
            began = time.perf_counter()
            with torch.autocast("cpu", torch.bfloat16):
                generator(torch.randn(1, generator.latent_size))
            seconds.append(time.perf_counter() - began)
        millions = sum(weight.numel() for weight in generator.parameters()) / 1e6
        print(
            f"  {name:14}{millions:7.2f} M parameters{counter.get_total_flops() / 1e9:7.1f} GFLOP{min(seconds):6.2f} s"
        )


def hybrid_full_size() -> None:
    """Three steps of `synthesis/hybrid` on phantoms, with a batch of 2, the first with R1."""
    data = {"data": "TissuePhantoms", "data.size": 512, "data.count": 16, "data.batch_size": 2}
    scores = {"extractor": "random", "scores.niqe": False, "scores.val_samples": 2}
    for row in fit_metrics(
        "synthesis/hybrid", data | scores | {"trainer.max_steps": 3, "trainer.log_every_n_steps": 1}
    ):
        print("  " + ", ".join(f"{name} {value:.3g}" for name, value in row.items() if not name.startswith("val/")))
    print(f"  peak memory {peak_megabytes():.0f} MB")
