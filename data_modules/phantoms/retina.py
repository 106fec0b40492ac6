"""Phantom retinas, drawn together with their masks."""

import cv2
import numpy as np
from numpy.typing import NDArray

from data_modules.images import Pixels
from data_modules.phantoms.vessels import Array, atlas_points, draw_vessels

_DISC_TO_FOVEA = 0.33


def draw_retina(size: int, seed: int) -> tuple[Pixels, dict[str, NDArray[np.bool_]]]:
    """A photograph, and the masks of its `vessels`, `discs` and `field`."""
    random = np.random.default_rng(seed)
    axis = (np.arange(size) + 0.5) / size
    points, side = axis + 1j * axis[:, None], random.choice([-1, 1])
    from_centre = abs(points - (0.5 + 0.5j))
    disc = complex(0.5 + side * random.uniform(0.24, 0.32), random.uniform(0.45, 0.55))
    field, from_disc = from_centre < 0.5, abs(points - disc) / random.uniform(0.065, 0.08)
    length, area = min(random.uniform(8, 10), size / 12), random.uniform(0.06, 0.08)
    vessels = draw_vessels(_arcades(), disc, field, random, length, area) * field
    mottle = cv2.GaussianBlur(random.standard_normal((size, size)), (0, 0), size / 40)
    macula = np.exp(-((abs(points - disc + side * _DISC_TO_FOVEA) / 0.07) ** 2))
    light = (1 - 1.5 * from_centre**2 - 0.3 * macula + 0.025 * mottle / mottle.std())[..., None]
    image = light * random.uniform(0.8, 1.1) * random.uniform([200, 85, 20], [225, 115, 60])
    image += (np.array([252, 215, 140]) - image) * np.clip(4.5 - 4 * from_disc, 0, 0.9)[..., None]
    image *= 1 - vessels[..., None] * np.array([0.22, 0.5, 0.4])
    pixels = np.rint((image + random.normal(0, 1, image.shape)).clip(0, 255) * field[..., None]).astype(np.uint8)
    return pixels, {"vessels": vessels > 0.5, "discs": from_disc < 1, "field": field}


def _arcades() -> Array:
    """An atlas whose vessels leave the disc and bend around the fovea, like the lines between two poles."""
    points = atlas_points()
    flow = 1 / points.conj() - 0.6 / (points - 2 * _DISC_TO_FOVEA).conj() + 0.35 / (points - _DISC_TO_FOVEA).conj()
    axes = 0.7 * (flow / abs(flow)) ** 2
    density = (1 - np.exp(-((abs(points - _DISC_TO_FOVEA) / 0.12) ** 2))) * (0.4 + np.sin(np.angle(points)) ** 2)
    return np.stack([axes.real, axes.imag, density])
