"""A photograph's field of view, and the square around it that every model works on."""

from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from data_modules.images import Pixels

Mask: TypeAlias = NDArray[np.bool_]
_ABOVE_BORDER, _BORDER_WITHIN, _SMALLEST_SHARE, _GLOW = 10, 48, 0.1, 5


def field_of_view(image: Pixels) -> Mask:
    """The lit area, without any text beside it. A picture with no black or white border is all field."""
    height, width = image.shape[:2]
    edge = max(1, min(height, width) // 50)
    corners = [image[y : y + edge, x : x + edge] for y in (0, height - edge) for x in (0, width - edge)]
    border = np.median(np.concatenate(corners), axis=(0, 1))
    if border.max() < _BORDER_WITHIN or border.min() > 255 - _ABOVE_BORDER:
        planes = cv2.split(cv2.absdiff(cv2.medianBlur(image, 3), np.append(border, 0)))
        light = np.maximum.reduce(planes)
        glow = (
            cv2.dilate(light, np.ones((4 * edge + 1,) * 2, np.uint8)) // _GLOW
        )  # A bright rim lights its surroundings.
        lit = largest_region(light > np.maximum(glow, _ABOVE_BORDER))
        if lit.mean() > _SMALLEST_SHARE:
            return lit
    return np.ones((height, width), bool)


def largest_region(mask: Mask) -> Mask:
    """The largest connected part, with its holes filled."""
    outlines = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    region = np.zeros(mask.shape, np.uint8)
    if outlines:
        cv2.drawContours(region, [max(outlines, key=cv2.contourArea)], 0, (1,), cv2.FILLED)
    return region > 0


class Square(NamedTuple):
    """The smallest square around a field of view. It may reach past the photograph, whose `shape` it knows."""

    top: int
    left: int
    side: int
    shape: tuple[int, ...]

    @classmethod
    def around(cls, field: Mask) -> "Square":
        left, top, width, height = cv2.boundingRect(field.astype(np.uint8))
        side = max(width, height)
        return cls(top - (side - height) // 2, left - (side - width) // 2, side, field.shape)

    def cut(self, picture: NDArray[Any], size: int) -> NDArray[Any]:
        """The square of `picture` at `size` px, averaged by area, and zero where it reaches past the edge."""
        square = np.zeros((self.side, self.side, *picture.shape[2:]), picture.dtype)
        in_square, in_picture = self._overlap()
        square[in_square] = picture[in_picture]
        return _resized(square, size)

    def put_back(self, plane: NDArray[np.float32], outside: float) -> NDArray[np.float32]:
        """The inverse of `cut`: a plane of the photograph's own size."""
        picture = np.full(self.shape, outside, np.float32)
        in_square, in_picture = self._overlap()
        picture[in_picture] = _resized(plane, self.side)[in_square]
        return picture

    def _overlap(self) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
        starts = self.top, self.left
        spans = [(max(0, at), min(at + self.side, length)) for at, length in zip(starts, self.shape, strict=True)]
        in_square = tuple(slice(low - at, high - at) for at, (low, high) in zip(starts, spans, strict=True))
        return in_square, tuple(slice(*span) for span in spans)


def _resized(square: NDArray[Any], size: int) -> NDArray[Any]:
    return cv2.resize(square, (size, size), interpolation=cv2.INTER_AREA if size < len(square) else cv2.INTER_LINEAR)
