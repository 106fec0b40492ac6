"""Converting many files at once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor

from data_modules.errors import UserError
from data_modules.images import read_image
from data_modules.parallel import progress, threaded_map
from data_modules.png import write_png_bands
from data_modules.tensors import to_pixels, to_tensor
from histosynth.inference.outputs import plan_outputs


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


def convert_images(
    bands: Callable[[Tensor], Iterator[Tensor]],
    scale: int,
    description: str,
    source: str | Path,
    out: str | Path,
    overwrite: bool,
    device: torch.device,
) -> list[Path]:
    """Write each image under `source` as the `bands` of its result."""
    plan = plan_outputs(Path(source), Path(out), overwrite)

    def convert(file: Path) -> None:
        image = to_tensor(read_image(file))[None]
        shown = progress(bands(image), file.name, unit="band", leave=False)
        shape = (image.shape[2] * scale, image.shape[3] * scale, 3)
        write_png_bands(plan[file], (to_pixels(band[0]) for band in shown), shape, description)

    for_each_file(convert, list(plan), device)
    return list(plan.values())


def for_each_file(work: Callable[[Path], None], files: list[Path], device: torch.device) -> None:
    """Work on several files at once. Bad inputs are reported after the good are done."""

    def attempt(file: Path) -> str | None:
        try:
            work(file)
        except UserError as error:
            return str(error)
        return None

    with one_core_per_item(len(files), device) as workers:
        outcomes = progress(threaded_map(attempt, files, workers), "Writing", total=len(files), unit="image")
        failures = [failure for failure in outcomes if failure]
    if failures:
        summary = f"\n{len(failures)} of {len(files)} images failed; the others were written." if len(files) > 1 else ""
        raise UserError("\n".join(failures[:10]) + summary)
