"""`python -m benchmarks [NAME...]` runs the named benchmarks, or all. `steps` and `commands` name a whole table."""

import sys
from collections.abc import Callable
from functools import partial

from benchmarks.command_cases import CASES
from benchmarks.commands import time_command
from benchmarks.comparison import comparison_page
from benchmarks.editor import editor_slider
from benchmarks.fundus import fundus_quality, vif_search
from benchmarks.hybrid_sizes import hybrid_ablations, hybrid_full_size
from benchmarks.loading import folder_batches, pcam_batches
from benchmarks.precision import precision_quality
from benchmarks.slides import slide_memory, tile_decisions
from benchmarks.sr_quality import sr_quality
from benchmarks.stain_quality import stain_cyclegan_curve, stain_fast_curve, stain_phantoms
from benchmarks.startup import startup
from benchmarks.synthesis_quality import synthesis_quality
from benchmarks.training_step import SETTINGS, time_step

TABLES: dict[str, dict[str, Callable[[], None]]] = {
    "steps": {f"{name}_step": partial(time_step, name) for name in SETTINGS},
    "commands": {name: partial(time_command, name) for name in CASES},
}
BENCHMARKS = {
    **TABLES["steps"],
    **TABLES["commands"],
    **{
        benchmark.__name__: benchmark
        for benchmark in (
            startup,
            comparison_page,
            editor_slider,
            folder_batches,
            pcam_batches,
            tile_decisions,
            slide_memory,
            vif_search,
            hybrid_ablations,
            hybrid_full_size,
            precision_quality,
            sr_quality,
            synthesis_quality,
            stain_phantoms,
            stain_fast_curve,
            stain_cyclegan_curve,
            fundus_quality,
        )
    },
}

if __name__ == "__main__":
    names = [name for word in sys.argv[1:] or BENCHMARKS for name in TABLES.get(word, [word])]
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"Unknown benchmark {', '.join(unknown)}. Choose from: {', '.join([*TABLES, *BENCHMARKS])}.")
    for name in names:
        BENCHMARKS[name]()
