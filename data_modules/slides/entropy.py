"""The background filter of Sloboda et al. (2024): mean local entropy."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from data_modules.images import Pixels

_RADIUS, _ROUGH_GRID, _FINE_GRID, _NEAR = 20, 8, 32, 0.3


def mean_entropy(tile: Pixels, threshold: float) -> float:
    """The mean Shannon entropy, in bits, of the grey levels within 20 px of each pixel.

    Neighbouring discs overlap almost wholly, so a grid of them is enough: a fine one only near `threshold`.
    """
    grey = cv2.cvtColor(tile, cv2.COLOR_RGB2GRAY)
    rough = _sampled(grey, _ROUGH_GRID)  # type: ignore[arg-type]
    return rough if abs(rough - threshold) > _NEAR else _sampled(grey, _FINE_GRID)  # type: ignore[arg-type]


def _sampled(grey: Pixels, grid: int) -> float:
    pixels, histogram_starts, areas, count_log_count = _discs(*grey.shape, grid)
    counts = np.bincount(histogram_starts + grey.ravel().take(pixels), minlength=256 * grid**2).reshape(-1, 256)
    return float((np.log2(areas) - count_log_count.take(counts).sum(1) / areas).mean())


@cache
def _discs(
    height: int, width: int, grid: int
) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
    offsets = np.argwhere(np.hypot(*np.mgrid[-_RADIUS : _RADIUS + 1, -_RADIUS : _RADIUS + 1]) <= _RADIUS) - _RADIUS
    centres = ((np.indices((grid, grid)).reshape(2, -1).T + 0.5) * (height, width) / grid).astype(int)
    places = centres[:, None] + offsets
    inside = ((places >= 0) & (places < (height, width))).all(2)
    counts = np.arange(len(offsets) + 1)
    return places[inside] @ (width, 1), 256 * inside.nonzero()[0], inside.sum(1), counts * np.log2(counts.clip(1))
