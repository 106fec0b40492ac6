"""The memorisation check, with its sheet of the nearest pairs."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from data_modules.images import Pixels
from data_modules.parallel import progress
from data_modules.png import write_png
from histosynth.callbacks.features import in_batches
from histosynth.callbacks.sheets import picture_sheet
from histosynth.metrics.memorisation import find_nearest, memorisation_scores, signatures, turn
from histosynth.metrics.results import Results

log = logging.getLogger("histosynth")
_PAIRS, _SIDE = 10, 128


def check_memorisation(
    samples: Tensor,
    held_out: Tensor,
    training: Iterable[Pixels],
    pair: Callable[[int, int], tuple[Tensor, Tensor]],
    sheet: Path | None,
) -> Results:
    """Score the signatures of samples and held-out images against the training images.

    Args:
        pair: Gives a sample and a training image by their positions, for the sheet.
        sheet: Where to draw the closest pairs, if anywhere.
    """
    chunks = map(signatures, in_batches(progress(training, "Searching", unit="image", leave=False), samples.device))
    nearest = find_nearest(torch.cat([samples, held_out]), chunks)
    distances = nearest.distance[: len(samples)]
    results = memorisation_scores(distances, nearest.distance[len(samples) :])
    if sheet:
        closest = distances.argsort(stable=True)[:_PAIRS].tolist()
        pairs = [[_thumbnail(image) for image in pair(at, int(nearest.position[at]))] for at in closest]
        turned = [turn(sample, int(nearest.orientation[at])) for at, (sample, _) in zip(closest, pairs, strict=True)]
        rows = {
            "closest samples, turned to match": turned,
            "their nearest training images": [real for _, real in pairs],
        }
        write_png(sheet, picture_sheet({label: torch.stack(images) for label, images in rows.items()}))
    if results.scores.get("memorisation_flag"):
        log.warning("Samples lie closer to training images than unseen images do.%s", f" See {sheet}." if sheet else "")
    return results


def _thumbnail(image: Tensor) -> Tensor:
    return F.interpolate(image[None, :3].cpu(), (_SIDE, _SIDE), mode="bilinear", antialias=True)[0]
