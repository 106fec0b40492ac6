"""The sharpness estimate of Kumar, Chen and Doermann (2012)."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

_EDGE, _SHARP, _LEAST_CONTRAST = 1e-4, 2, 1e-3


def sharpness(grey: NDArray[np.uint8]) -> float:
    """From 0 to the root of 2: the shares of sharp edge pixels along the two axes, as the length of a vector."""
    smooth = cv2.medianBlur(grey, 3).astype(np.int64)
    return math.hypot(_sharp_share(grey.astype(np.int64), smooth), _sharp_share(grey.T.astype(np.int64), smooth.T))


def _sharp_share(grey: NDArray[np.int64], smooth: NDArray[np.int64]) -> float:
    """Along the rows, in whole grey levels, so that a ratio of exactly 2 does not depend on rounding."""

    def shifted(plane: NDArray[Any], by: int) -> NDArray[Any]:
        return np.pad(plane, ((0, 0), (2, 2)), "edge")[:, 2 + by : 2 + by + plane.shape[1]]

    slope = abs(shifted(grey, 1) - shifted(grey, -1))
    edges = slope > _EDGE * slope.max()
    curvature = abs(shifted(smooth, 2) - 2 * smooth + shifted(smooth, -2))
    contrast = abs(smooth - shifted(smooth, -1)) * edges
    curvature, contrast = (np.sum([shifted(plane, by) for by in range(-2, 2)], 0) for plane in (curvature, contrast))
    sharp = edges & (contrast > 255 * _LEAST_CONTRAST) & (curvature >= _SHARP * contrast)
    return float(sharp.sum() / max(1, edges.sum()))
