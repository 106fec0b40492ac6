"""`evaluate`."""

from pathlib import Path

from data_modules.errors import UserError
from data_modules.files import existing_folder
from histosynth.hardware import keep_freed_memory, pick_device
from histosynth.inference.paired_files import score_pairs
from histosynth.metrics.results import Results


def evaluate(real: str | Path, generated: str | Path, *, paired: bool = False, device: str | None = None) -> Results:
    """Score a folder of generated images against a folder of real ones.

    Args:
        real: The real images.
        generated: The generated images.
        paired: Compare each image with its partner of the same stem.
        device: Such as `cpu` or `cuda:1`. By default, a GPU if there is one.
    """
    folders = existing_folder(real, "--real"), existing_folder(generated, "--generated")
    keep_freed_memory()
    if not paired:
        raise UserError("Add --paired.")
    return score_pairs(*folders, pick_device(device))
