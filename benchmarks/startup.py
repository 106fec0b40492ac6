"""The quick commands, against importing Lightning."""

import subprocess
import sys
import time
from functools import partial

from benchmarks.harness import compare_rates


def startup() -> None:
    """Whole processes, start to exit."""
    variants = {
        "import lightning": partial(calls_per_second, "-c", "import lightning"),
        "histosynth --help": partial(calls_per_second, "-m", "histosynth", "--help"),
        "histosynth recipes": partial(calls_per_second, "-m", "histosynth", "recipes"),
    }
    compare_rates("Start-up", "calls/s", variants, rounds=5)


def calls_per_second(*words: object) -> float:
    """One over the time that Python takes with these arguments."""
    began = time.perf_counter()
    subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True)
    return 1 / (time.perf_counter() - began)
