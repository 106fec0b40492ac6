"""Counting the DAB-positive objects of a true image that a virtual stain finds, and those that it invents."""

import cv2
import numpy as np
import torch
from torch import Tensor

from data_modules.images import Pixels
from data_modules.tensors import require_rgb_bytes, to_pixels

_BROWN, _SMALLEST_AREA = 0.35, 4


def positive_counts(generated: Tensor, truth: Tensor) -> Tensor:
    """For each image: the true objects, those of them found, the generated objects, and those of them that are true."""
    require_rgb_bytes(generated, truth)
    pairs = zip(map(_is_brown, to_pixels(generated)), map(_is_brown, to_pixels(truth)), strict=True)
    return torch.tensor(
        [[*_covered(true, drawn), *_covered(drawn, true)] for drawn, true in pairs], device=truth.device
    )


def _is_brown(image: Pixels) -> Pixels:
    """DAB absorbs more blue than red. Haematoxylin and eosin do not."""
    return (np.log((image[..., 0] + 1.0) / (image[..., 2] + 1.0)) > _BROWN).astype(np.uint8)


def _covered(objects: Pixels, others: Pixels) -> tuple[int, int]:
    """How many objects there are, and how many have a third or more of their area in `others`."""
    labels = cv2.connectedComponents(objects)[1].ravel().astype(np.intp)
    areas, shared = np.bincount(labels)[1:], np.bincount(labels, others.ravel())[1:]
    counted = areas >= _SMALLEST_AREA
    return int(counted.sum()), int((counted & (3 * shared >= areas)).sum())
