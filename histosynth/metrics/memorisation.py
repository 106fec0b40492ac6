"""Whether samples lie closer to training images than unseen real images do."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from data_modules.tensors import require_rgb_bytes
from histosynth.hardware import full_precision
from histosynth.metrics.results import Results

_SIDE, _ORIENTATIONS, _QUERIES_AT_ONCE = 32, 8, 512
SIGNATURE_LENGTH = _SIDE**2
_FLAT = 32  # One grey level in every pixel of a thumbnail. Flatter images resemble nothing.
_QUANTILE, _CHANCE, _REPEAT, _COPY = 0.05, 1e-3, 0.05, 0.25


class Nearest(NamedTuple):
    """For each query: the distance to its nearest training image, that image, and the turn that aligns the query."""

    distance: Tensor
    position: Tensor
    orientation: Tensor


def signatures(images: Tensor) -> Tensor:
    """Unit vectors of fine structure: grey thumbnails less their local mean. Stain and brightness do not count."""
    require_rgb_bytes(images)
    with full_precision(images.device):
        grey = F.interpolate(images.float().mean(1, keepdim=True), (_SIDE, _SIDE), mode="bilinear", antialias=True)
        detail = (grey - F.avg_pool2d(grey, 5, 1, 2, count_include_pad=False)).flatten(1)
        return F.normalize(detail, eps=_FLAT)


def turn(images: Tensor, orientation: int) -> Tensor:
    """One of the eight flips and quarter turns."""
    return (images.flip(-1) if orientation >= 4 else images).rot90(orientation % 4, (-2, -1))


def find_nearest(queries: Tensor, training: Iterable[Tensor]) -> Nearest:
    """Search chunks of training signatures. The distance is one less the best correlation over all orientations."""
    squares = queries.view(-1, _SIDE, _SIDE)
    turned = torch.stack([turn(squares, orientation).flatten(1) for orientation in range(_ORIENTATIONS)], dim=1)
    best = queries.new_full((len(queries), _ORIENTATIONS), -torch.inf)
    positions, first = torch.zeros_like(best, dtype=torch.long), 0
    with full_precision(queries.device):
        for chunk in training:
            found = [(part @ chunk.T).max(2) for part in turned.split(_QUERIES_AT_ONCE)]
            correlation, position = (torch.cat(parts) for parts in zip(*found, strict=True))
            positions = torch.where(correlation > best, position + first, positions)
            best, first = torch.maximum(best, correlation), first + len(chunk)
    correlation, orientation = best.max(1)
    return Nearest(1 - correlation, positions.gather(1, orientation[:, None])[:, 0], orientation)


def memorisation_scores(samples: Tensor, held_out: Tensor) -> Results:
    """Compare the samples' distances to the training set with those of held-out images."""
    held_out = held_out[held_out > _REPEAT].sort()[0]  # A data set's own repeats are no standard of novelty.
    if not len(held_out):
        return Results(protocol={"left_out": {"memorised": "every held-out image repeats a training image"}})
    rank = max(1, round(_QUANTILE * len(held_out)))
    closer = int((samples < held_out[rank - 1]).sum())
    copies = int((samples < _COPY * held_out.median()).sum())
    flagged = copies > 0 or _chance_of_at_least(closer, len(samples), rank, len(held_out)) < _CHANCE
    scores = {
        "memorised": closer / len(samples),
        "real_memorised": rank / (len(held_out) + 1),
        "copies": copies / len(samples),
        "memorisation_flag": float(flagged),
    }
    rule = f"closer to a training image, in any flip or turn, than all but {rank} of {len(held_out)} held-out images"
    return Results(scores, {"memorised": rule})


def _chance_of_at_least(closer: int, samples: int, rank: int, held_out: int) -> float:
    """If both sets come from one distribution, the count below an order statistic is beta-binomial."""

    def log_beta(a: int, b: int) -> float:
        return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)

    a, b = rank, held_out + 1 - rank
    return sum(
        math.exp(log_beta(k + a, samples - k + b) - log_beta(a, b) - log_beta(k + 1, samples - k + 1)) / (samples + 1)
        for k in range(closer, samples + 1)
    )
