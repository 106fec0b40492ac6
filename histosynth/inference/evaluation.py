"""`evaluate`."""

import itertools
from functools import cache
from pathlib import Path

from data_modules.errors import UserError
from data_modules.files import existing_folder
from histosynth.callbacks.single_image import SingleImageScores
from histosynth.hardware import keep_freed_memory, pick_device
from histosynth.inference.paired_files import score_pairs
from histosynth.inference.set_files import FolderSets
from histosynth.metrics.results import Results
from histosynth.nn.extractors import CANONICAL


def evaluate(
    real: str | Path,
    generated: str | Path,
    *,
    paired: bool = False,
    extractor: str | None = None,
    weights: str | Path | None = None,
    samples: int | None = None,
    train: str | Path | None = None,
    sheet: str | Path | None = None,
    niqe: bool = False,
    niqe_parameters: str | Path | None = None,
    ma: bool = False,
    device: str | None = None,
) -> Results:
    """Score a folder of generated images against a folder of real ones.

    Args:
        real: The real images.
        generated: The generated images.
        paired: Compare each image with its partner of the same stem. Set scores then need an `extractor`.
        extractor: `inception` (the canonical FID weights, and the default), `dinov2`, `random` or a timm model.
        weights: The extractor's weights file, in place of the download.
        samples: For all but paired scores, use a seeded subset of at most this many images a side.
        train: Check whether the generated images copy these. `real` must then be held out from training.
        sheet: A new PNG file for the nearest pairs of that check.
        niqe: Add NIQE.
        niqe_parameters: Add NIQE, with this file in place of the download.
        ma: Add the Ma score, through pyiqa.
        device: Such as `cpu` or `cuda:1`. By default, a GPU if there is one.
    """
    folders = existing_folder(real, "--real"), existing_folder(generated, "--generated")
    training = existing_folder(train, "--train") if train else None
    for outer, inner in itertools.permutations([folder.resolve() for folder in (*folders, training) if folder], 2):
        if outer in inner.parents:
            raise UserError(f"{inner} lies inside {outer}, so its images would count on both sides. Move it out.")
    if sheet and (not training or Path(sheet).exists() or Path(sheet).suffix.lower() != ".png"):
        raise UserError(f"--sheet {sheet} must be a new .png file, and needs --train.")
    keep_freed_memory()
    chosen_device, results = pick_device(device), Results()
    single_image = SingleImageScores(niqe, str(niqe_parameters) if niqe_parameters else None, ma)
    sets = cache(lambda: FolderSets(*folders, samples, chosen_device))
    if paired:
        results.merge(score_pairs(*folders, chosen_device))
    if extractor or weights or not paired:
        results.merge(sets().set_scores(extractor or CANONICAL, str(weights) if weights else None))
    if single_image.functions:
        results.merge(sets().single_image_scores(single_image))
    if training:
        results.merge(sets().memorisation(training, Path(sheet) if sheet else None))
    return results
