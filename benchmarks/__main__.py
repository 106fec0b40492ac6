"""`python -m benchmarks [NAME...]` runs the named benchmarks, or all."""

import sys
from collections.abc import Callable
from functools import partial

from benchmarks.commands import commands
from benchmarks.comparison import compare_many
from benchmarks.editor import editor_slider
from benchmarks.fundus import fundus_quality, vif_search
from benchmarks.hybrid_sizes import hybrid_ablations, hybrid_full_size
from benchmarks.loading import folder_batches, pcam_batches
from benchmarks.set_scores import set_scores
from benchmarks.slides import slide_memory, slide_tiling
from benchmarks.sr_quality import sr_quality
from benchmarks.stain_quality import stain_cyclegan_curve, stain_fast_curve, stain_phantoms
from benchmarks.startup import startup
from benchmarks.synthesis_quality import synthesis_quality
from benchmarks.training_step import compare_steps, use_kornia_filters

_SRGAN = {"data": "TissuePhantoms", "model.pretrain_steps": 0}
_HYBRID = {
    "data": "TissuePhantoms",
    "data.batch_size": 4,
    "model.size": 64,
    "extractor": "random",
    "scores.niqe": False,
}
_XAI = {"data": "StainPhantoms", "data.size": 256, "extractor": "random"}
_VAE_GAN = {"data": "RetinaPhantoms", "data.batch_size": 4, "model.schedule": "alternate", "extractor": "random"}
BENCHMARKS: dict[str, Callable[[], None]] = {
    "srgan_step": partial(compare_steps, "sr/srgan", _SRGAN, 4),
    "hybrid_step": partial(compare_steps, "synthesis/hybrid", _HYBRID, 2),
    "xai_step": partial(compare_steps, "stain/xai_cyclegan", _XAI, 2, use_kornia_filters),
    "vae_gan_step": partial(compare_steps, "fundus/vae_gan", _VAE_GAN, 4),
    **{
        benchmark.__name__: benchmark
        for benchmark in (
            startup,
            commands,
            compare_many,
            editor_slider,
            folder_batches,
            pcam_batches,
            set_scores,
            slide_tiling,
            slide_memory,
            hybrid_ablations,
            hybrid_full_size,
            sr_quality,
            synthesis_quality,
            fundus_quality,
            vif_search,
            stain_phantoms,
            stain_fast_curve,
            stain_cyclegan_curve,
        )
    },
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
        sys.exit(f"Unknown benchmark {', '.join(unknown)}. Choose from: {', '.join(BENCHMARKS)}.")
    for name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[name]()
