"""`python -m benchmarks [NAME...]` runs the named benchmarks, or all."""

import sys
from collections.abc import Callable
from functools import partial

from benchmarks.loading import folder_batches
from benchmarks.sr_quality import sr_quality
from benchmarks.startup import startup
from benchmarks.training_step import compare_steps

_PHANTOMS = {"data": "TissuePhantoms"}
BENCHMARKS: dict[str, Callable[[], None]] = {
    "startup": startup,
    "folder_batches": folder_batches,
    "srgan_step": partial(compare_steps, "sr/srgan", _PHANTOMS | {"model.pretrain_steps": 0}, 4),
    "sr_quality": sr_quality,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
        sys.exit(f"Unknown benchmark {', '.join(unknown)}. Choose from: {', '.join(BENCHMARKS)}.")
    for name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[name]()
