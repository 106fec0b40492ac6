"""Converting many files at once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from data_modules.errors import UserError
from data_modules.parallel import progress, threaded_map


@contextmanager
def one_core_per_item(items: int, device: torch.device) -> Iterator[int]:
    """Yield how many files or blocks to work on at once. Codecs use one core, so these are the best unit to share."""
    threads = torch.get_num_threads()
    workers = max(1, min(threads, items, 16 if device.type == "cpu" else 4))
    torch.set_num_threads(max(1, threads // workers))
    try:
        yield workers
    finally:
        torch.set_num_threads(threads)


def convert_files(convert: Callable[[Path, Path], None], plan: dict[Path, Path], device: torch.device) -> list[Path]:
    """Convert each input to its output. Bad inputs are reported together, after all the good ones are done."""

    def attempt(file: Path) -> str | None:
        try:
            convert(file, plan[file])
        except UserError as error:
            return str(error)
        return None

    with one_core_per_item(len(plan), device) as workers:
        outcomes = progress(threaded_map(attempt, plan, workers), "Writing", total=len(plan), unit="image")
        failures = [failure for failure in outcomes if failure]
    if failures:
        summary = f"\n{len(failures)} of {len(plan)} images failed; the others were written." if len(plan) > 1 else ""
        raise UserError("\n".join(failures[:10]) + summary)
    return list(plan.values())
