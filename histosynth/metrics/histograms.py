"""Comparing the grey levels of two sets."""

import torch
from torch import Tensor

from histosynth.metrics.filters import grey_levels


def grey_histogram(images: Tensor) -> Tensor:
    """The share of a uint8 RGB batch's pixels at each of the 256 levels, add-one smoothed."""
    counts = 1 + torch.stack(
        [grey_levels(image[None]).long().flatten().bincount(minlength=256) for image in images]
    ).sum(0)
    return counts.cpu().double() / counts.sum().item()


def divergence(real: Tensor, generated: Tensor) -> float:
    """KL(real || generated), in nats."""
    return float(real @ (real / generated).log())
