"""Phantom tissue: glands, stroma and nuclei, drawn once and rendered in H&E or p63."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from data_modules.images import Pixels

Field: TypeAlias = NDArray[np.float32]

# Optical densities in red, green and blue, from Ruifrok and Johnston (2001).
_HAEMATOXYLIN = np.array([0.65, 0.70, 0.29], np.float32)
_EOSIN = np.array([0.07, 0.99, 0.11], np.float32)
_DAB = np.array([0.27, 0.57, 0.78], np.float32)
_GLASS = 246
_PIXELS_PER_GLAND = 80**2


@dataclass(frozen=True)
class Tissue:
    """Density maps, from 0 to about 1.

    Attributes:
        cytoplasm: Stroma and epithelium; zero on glass and in lumens.
        nuclei: Nuclei that are negative for p63.
        basal: The small, dark nuclei around benign glands, which p63 stains.
    """

    cytoplasm: Field
    nuclei: Field
    basal: Field

    def render(self, stain: Literal["he", "p63"] = "he") -> Pixels:
        cytoplasm, nuclei, basal = (field[..., None] for field in (self.cytoplasm, self.nuclei, self.basal))
        density: NDArray[Any]
        if stain == "he":
            density = cytoplasm * (0.62 * _EOSIN + 0.12 * _HAEMATOXYLIN) + (1.15 * nuclei + 2.2 * basal) * _HAEMATOXYLIN
        else:
            density = (0.2 * cytoplasm + 0.8 * nuclei) * _HAEMATOXYLIN + 2.4 * basal * _DAB
        return np.rint(_GLASS * np.exp(-density)).astype(np.uint8)


def draw_tissue(size: int, seed: int, tumour: bool = False) -> Tissue:
    """Draw one square of tissue. Tumour glands are crowded with nuclei and have no basal layer."""
    random = np.random.default_rng(seed)

    def texture(across: float, along: float) -> Field:
        noise = cv2.GaussianBlur(random.standard_normal((size, size), np.float32), (0, 0), across, sigmaY=along)
        return (noise / noise.std()).astype(np.float32)

    def ellipse(
        field: Field, centre: NDArray[np.float64], axes: NDArray[np.float64], turn: float, value: float
    ) -> None:
        cv2.ellipse(field, (centre.tolist(), (2 * axes).tolist(), np.degrees(turn)), (value,), -1)

    fibres = np.rot90(texture(3.5, 0.8), int(random.integers(2)))
    cytoplasm = np.ascontiguousarray(np.clip(0.75 + 0.17 * fibres + 0.1 * texture(6, 6), 0.1, None))
    nuclei, basal = np.zeros((2, size, size), np.float32)
    for centre in random.uniform(0, size, (size * size // 650, 2)):
        ellipse(nuclei, centre, random.uniform([3.5, 1.5], [5.5, 2.3]), random.uniform(0, np.pi), 0.85)

    glands: list[tuple[NDArray[np.float64], float]] = []
    for centre in random.uniform(0, size, (1 + 2 * size * size // _PIXELS_PER_GLAND, 2)):
        radius = random.uniform(19, 28)
        if any(np.linalg.norm(centre - other) < radius + other_radius + 3 for other, other_radius in glands):
            continue
        glands.append((centre, radius))
        for field, reach, value in ((nuclei, radius + 3, 0), (cytoplasm, radius + 2, 0.5)):
            ellipse(field, centre, np.full(2, reach), 0, value)
        lumen = (radius - 14) * random.uniform(0.7, 1, 2) * (0.3 if tumour else 1)
        ellipse(cytoplasm, centre, lumen, random.uniform(0, np.pi), 0)
        outer = (nuclei, radius - 1, (3.8, 3.3), 9) if tumour else (basal, radius, (2.2, 3.2), 12)
        for field, ring, axes, spacing in (outer, (nuclei, radius - 9, (3.9, 2.9), 9)):
            count = int(2 * np.pi * ring / spacing)
            for angle in (np.arange(count) + random.uniform(0, 0.35, count)) * 2 * np.pi / count:
                place = centre + ring * np.array([np.cos(angle), np.sin(angle)])
                ellipse(field, place, np.array(axes) * random.uniform(0.9, 1.1), angle, random.uniform(0.85, 1))

    on_tissue = texture(size / 6, size / 6)
    on_tissue = (on_tissue - on_tissue.mean() > -1.1).astype(np.float32)
    chromatin = 1 + 0.1 * texture(0.8, 0.8)
    fields = (cytoplasm * (1 - 0.5 * np.maximum(nuclei, basal)), nuclei * chromatin, basal * chromatin)
    return Tissue(*(cv2.GaussianBlur(field * on_tissue, (0, 0), 0.6).astype(np.float32) for field in fields))
