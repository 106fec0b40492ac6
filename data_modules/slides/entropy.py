"""The background filter of Sloboda et al. (2024): mean local entropy."""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from data_modules.images import Pixels

_RADIUS, _ROUGH_GRID, _FINE_GRID = 20, 8, 24
_DOUBT_BELOW, _DOUBT_ABOVE = 0.2, 0.55  # Compressing a pyramid level adds up to half a bit on glass.


def mean_entropy(tile: Pixels, threshold: float, sharper: Callable[[], Pixels] | None = None) -> float:
    """The mean Shannon entropy, in bits, of the grey levels within 20 px of each pixel.

    Neighbouring discs overlap almost wholly, so a rough grid of them is enough. Near `threshold` it takes a fine
    grid, on the `sharper` reading of the same tile if there is one.
    """
    rough = _sampled(tile, _ROUGH_GRID)
    if not -_DOUBT_BELOW < rough - threshold < _DOUBT_ABOVE:
        return rough
    return _sampled(sharper() if sharper else tile, _FINE_GRID)


def _sampled(tile: Pixels, grid: int) -> float:
    grey = cv2.cvtColor(tile, cv2.COLOR_RGB2GRAY)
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
