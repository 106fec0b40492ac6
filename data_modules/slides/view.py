"""A slide at one chosen scale."""

import math

import cv2
import numpy as np
from PIL import Image

from data_modules.errors import UserError
from data_modules.images import Pixels
from data_modules.slides.reader import Slide

_SAME_SCALE, _MOST_ENLARGEMENT = 0.005, 2.1


class SlideView:
    """Reads any rectangle with the pixels that resampling the whole slide would give, so neighbours join exactly.

    Args:
        downsample: Pixels of the finest level to one of the view. A level within 0.5% of that is read as it is.
    """

    def __init__(self, slide: Slide, downsample: float = 1) -> None:
        self.slide = slide
        self._factors = factors = [_factor(slide.levels[0], size) for size in slide.levels]
        fine_enough = [level for level, factor in enumerate(factors) if factor <= downsample * (1 + _SAME_SCALE)]
        self._level = max(fine_enough, key=factors.__getitem__, default=0)
        self._ratio = downsample / factors[self._level]
        if abs(self._ratio - 1) <= _SAME_SCALE:
            self._ratio = 1
        self.downsample = factors[self._level] * self._ratio
        self.width, self.height = (int(length / self._ratio) for length in slide.levels[self._level])
        self.microns_per_pixel = slide.microns_per_pixel and slide.microns_per_pixel * self.downsample

    @classmethod
    def at(cls, slide: Slide, microns_per_pixel: float | None) -> "SlideView":
        """The view with this pixel size, or the finest level."""
        if microns_per_pixel is None:
            return cls(slide)
        if slide.microns_per_pixel is None:
            raise UserError(
                f"{slide.path} does not state its pixel size, which is needed to reach {microns_per_pixel:.4g} microns "
                "per pixel. Give it with --slide_microns_per_pixel."
            )
        if slide.microns_per_pixel > _MOST_ENLARGEMENT * microns_per_pixel:
            raise UserError(
                f"{slide.path} was scanned at {slide.microns_per_pixel:.4g} microns per pixel, "
                f"too coarse for the {microns_per_pixel:.4g} that is needed."
            )
        return cls(slide, microns_per_pixel / slide.microns_per_pixel)

    def read(self, left: int, top: int, width: int, height: int) -> Pixels:
        """A rectangle that lies within the view."""
        if self._ratio == 1:
            return self.slide.read(self._level, left, top, width, height)
        box = np.array([left, top, left + width, top + height]) * self._ratio
        margin = math.ceil(self._ratio) + 1
        start = np.maximum(np.floor(box[:2]) - margin, 0).astype(int)
        end = np.minimum(np.ceil(box[2:]) + margin, self.slide.levels[self._level]).astype(int)
        source = Image.fromarray(self.slide.read(self._level, *start.tolist(), *(end - start).tolist()))
        inner = np.minimum(box - np.tile(start, 2), np.tile(end - start, 2)).tolist()
        return np.array(source.resize((width, height), Image.Resampling.BILINEAR, box=tuple(inner)))

    def read_from_finer_level(self, left: int, top: int, side: int) -> Pixels:
        """A square averaged from a level up to four times finer, and so without this level's compression noise."""
        level = min(range(self._level + 1), key=lambda at: abs(self.downsample / self._factors[at] - 4))
        ratio, (width, height) = self.downsample / self._factors[level], self.slide.levels[level]
        x, y, span = (round(length * ratio) for length in (left, top, side))
        source = self.slide.read(level, x, y, min(span, width - x), min(span, height - y))
        return cv2.resize(source, (side, side), interpolation=cv2.INTER_AREA)  # type: ignore[return-value]


def _factor(finest: tuple[int, int], level: tuple[int, int]) -> float:
    """A level's reduction. Its size was rounded, so a whole factor is taken where one fits."""
    ratio = max(finest) / max(level)
    return round(ratio) if abs(max(finest) / round(ratio) - max(level)) <= 1 else ratio
