"""Scoring a folder against its true counterparts."""

from collections import Counter
from pathlib import Path

import torch
from torch import Tensor

from data_modules.errors import UserError, name_some
from data_modules.files import find_images
from data_modules.images import read_image
from data_modules.parallel import progress, threaded_map
from data_modules.stores import describe, set_fingerprint
from data_modules.tensors import to_tensor
from histosynth.inference.files import one_core_per_item
from histosynth.metrics.paired import paired_scores, summarise_paired
from histosynth.metrics.results import Results


def score_pairs(real: Path, generated: Path, device: torch.device) -> Results:
    """Score each generated image against the real one with the same stem."""

    def score(pair: tuple[Path, Path]) -> tuple[Tensor, int]:
        truth, output = (read_image(file) for file in pair)
        if truth.shape != output.shape:
            sizes = [f"{file} is {x.shape[1]}x{x.shape[0]}" for file, x in zip(pair, (truth, output), strict=True)]
            raise UserError(f"{sizes[0]} but {sizes[1]}. Paired images must have one size.")
        return paired_scores(*(to_tensor(image)[None].to(device) for image in (output, truth))), describe(truth)[1]

    pairs = _match(real, generated)
    with one_core_per_item(len(pairs), device) as workers:
        scored = list(progress(threaded_map(score, pairs, workers), "Scoring", total=len(pairs), unit="pair"))
    results = summarise_paired(torch.cat([row for row, _ in scored]))
    results.protocol["data_fingerprint"] = set_fingerprint([digest for _, digest in scored])
    return results


def _match(real: Path, generated: Path) -> list[tuple[Path, Path]]:
    """By stem alone where that is unambiguous, else by relative path and stem. Every file must find its partner."""
    sides = [(root, find_images(root)) for root in (real, generated)]
    by_stem = all(len({file.stem.lower() for file in files}) == len(files) for _, files in sides)
    keyed = []
    for root, files in sides:
        keys = [(file.stem if by_stem else file.relative_to(root).with_suffix("").as_posix()).lower() for file in files]
        counts = Counter(keys)
        if twins := [file for key, file in zip(keys, files, strict=True) if counts[key] > 1]:
            raise UserError(f"These files share a stem, so their partner is ambiguous: {name_some(twins)}.")
        keyed.append(dict(zip(keys, files, strict=True)))
    if lonely := [side[key] for side, other in (keyed, keyed[::-1]) for key in side if key not in other]:
        raise UserError(
            f"{len(lonely)} file(s) have no partner of the same stem in the other folder: {name_some(lonely)}."
        )
    return [(file, keyed[1][key]) for key, file in keyed[0].items()]
