"""Growing an artery and a vein tree around the optic disc. Points are x + iy, in shares of the picture's side."""

import cmath
import math
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
ATLAS_SIDE = 64
"""An atlas covers one side in each direction from the disc, with x towards the macula. Its three planes are the
vessels' mean direction (cosine and sine of twice the angle, shorter where it varies) and their relative density."""

_STEP, _LONGEST, _CANDIDATES, _SUPERSAMPLING = 1 / 100, 170, 1500, 4
_UPSTREAM = 0.42  # The cosine of a typical fork's angle.
_RIDGE_PULL, _MURRAY = 0.35, 0.4


def atlas_points() -> Array:
    """The centre of each cell of an atlas."""
    axis = (np.arange(ATLAS_SIDE) + 0.5) * 2 / ATLAS_SIDE - 1
    return axis + 1j * axis[:, None]


class _Trees:
    """Each vessel starts in the emptiest place and runs upstream, along the atlas, until it joins its tree or the disc.

    So the trees are connected and fill the `field`, and the first n points of them are connected too.
    """

    def __init__(self, atlas: Array, disc: complex, field: Array, random: np.random.Generator, length: float) -> None:
        self._mirrored, self._random = disc.real > 0.5, random
        self._disc, self._field = (1 - disc.conjugate(), field[:, ::-1]) if self._mirrored else (disc, field)
        self._upstream = _upstream_directions(atlas).tolist()
        # Each point has a parent, a distance from the disc along the vessels, and a tree. The disc is in both.
        self._points, self._parents = np.array([self._disc]), [0]
        self._depths, self._trees = np.zeros(1), np.array([-1])
        starts = random.uniform(0, 1, (_CANDIDATES, 2)) @ [1, 1j]
        starts = starts[self._field[_cells(starts, len(field))]]
        weights = atlas[2][_cells((starts - self._disc + 1 + 1j) / 2, ATLAS_SIDE)].clip(0.05, 1.5) ** 0.35
        weights *= random.uniform(0.7, 1, len(starts))
        room = np.tile(abs(starts - self._disc), (2, 1))
        for number in range(min(len(starts), 1000)):
            if len(self._points) * _STEP > length:
                break
            tree = number % 2
            chosen = int((room[tree] * weights).argmax())
            weights[chosen] = 0
            if len(added := self._trace(complex(starts[chosen]), tree, min(0.07 + 0.006 * number, 0.18))):
                distances = abs(starts[:, None] - added[::-2]).min(1)
                room[tree], room[1 - tree] = (
                    np.minimum(room[tree], distances),
                    np.minimum(room[1 - tree], 2.2 * distances),
                )

    def _trace(self, at: complex, tree: int, pull_within: float) -> Array:
        """Early vessels follow the atlas and become trunks. Later ones are drawn to those from further away."""
        own = np.flatnonzero(self._trees != 1 - tree)
        points, costs = self._points[own], _UPSTREAM * self._depths[own]
        path, heading, bend, waviness = [], 0j, 0.0, self._random.uniform(0.1, 0.3)
        for noise in self._random.normal(0, waviness, _LONGEST).tolist():
            path.append(at)
            distances = abs(points - at)
            if (gap := distances[nearest := int(distances.argmin())]) < 1.2 * _STEP:
                return self._add(np.array(path[::-1]), int(own[nearest]), tree)
            pull, towards = math.exp(-((gap / pull_within) ** 2)), complex(points[(distances + costs).argmin()]) - at
            row, column = (min(int((part + 1) * ATLAS_SIDE / 2), ATLAS_SIDE - 1) for part in self._from_disc(at))
            wanted = pull * towards / abs(towards) + (1 - pull) * self._upstream[row][column]
            bend = 0.7 * bend + noise
            heading = cmath.rect(1, cmath.phase(heading + wanted * cmath.rect(1, bend)))
            if not self._inside(at + _STEP * heading):
                heading = cmath.rect(1, cmath.phase(heading + 4 * (0.5 + 0.5j - at)))
            if not self._inside(at := at + _STEP * heading):
                break
        return np.empty(0)

    def _from_disc(self, at: complex) -> tuple[float, float]:
        return at.imag - self._disc.imag, at.real - self._disc.real

    def _inside(self, at: complex) -> bool:
        side = len(self._field)
        return 0 <= at.real < 1 and 0 <= at.imag < 1 and bool(self._field[int(at.imag * side), int(at.real * side)])

    def _add(self, path: Array, parent: int, tree: int) -> Array:
        self._parents += [parent, *range(len(self._points), len(self._points) + len(path) - 1)]
        self._depths = np.append(self._depths, self._depths[parent] + _STEP * np.arange(1, len(path) + 1))
        self._points, self._trees = np.append(self._points, path), np.append(self._trees, [tree] * len(path))
        return path

    def widths(self, length: float, area: float) -> Array:
        """Of each piece. The first `length` covers `area` and follows Murray's law; any more is thinnest."""
        usual = min(round(length / _STEP), len(self._points))
        served = [1.0] * len(self._points)
        for point in range(usual - 1, 0, -1):
            served[self._parents[point]] += served[point]
        widths = (np.array(served) + 4) ** _MURRAY * np.where(self._trees == 0, 1, 0.8)
        return widths[1:] * area / (_STEP * max(widths[1:usual].sum(), 1))

    def pieces(self) -> Array:
        """The x and y of both ends of each straight piece."""
        points = 1 - self._points.conj() if self._mirrored else self._points
        pieces = np.stack([points[self._parents], points], axis=1)[1:]
        return np.stack([pieces.real, pieces.imag], axis=2)


def draw_vessels(
    atlas: Array,
    disc: complex,
    field: Array,
    random: np.random.Generator,
    length: float,
    area: float,
    extent: float = 1,
) -> Array:
    """The share of each pixel of `field` that vessels of this total length and area cover. Over a half, they connect.

    Args:
        extent: Draws this many times the length. A larger one only ever adds to the picture.
    """
    trees, count = _Trees(atlas, disc, field, random, length * max(extent, 1)), round(length * extent / _STEP)
    return _rasterise(trees.pieces()[:count], trees.widths(length, area)[:count], len(field))


def _upstream_directions(atlas: Array) -> Array:
    """Unit vectors that lead to the disc: along the atlas, and up its density, which keeps them off the fovea."""
    points, axes = atlas_points(), atlas[0] + 1j * atlas[1]
    inwards, along = -points / abs(points), np.sqrt(axes)
    along *= np.tanh(4 * (along * inwards.conj()).real)
    down, across = np.gradient(np.log(atlas[2] + 0.15))
    directions = along + inwards * (0.1 + np.exp(-abs(points) / 0.06)) + _RIDGE_PULL * (across + 1j * down)
    return directions / abs(directions).clip(1e-9)


def _rasterise(pieces: Array, widths: Array, size: int) -> Array:
    fine = size * _SUPERSAMPLING
    canvas, centre_lines = np.zeros((fine, fine), np.uint8), np.zeros((size, size), np.uint8)
    thickness = np.rint(widths * fine - 1).clip(1, fine // 16).astype(int)
    for value in np.unique(thickness).tolist():
        cv2.polylines(canvas, list((pieces[thickness == value] * fine).astype(np.int32)), False, (255,), value)
    cv2.polylines(centre_lines, list((pieces * size).astype(np.int32)), False, (128,))
    cover = np.maximum(cv2.resize(canvas, (size, size), interpolation=cv2.INTER_AREA), centre_lines)
    return cover / np.float32(255)


def _cells(points: Array, side: int) -> tuple[Array, Array]:
    return (points.imag * side).astype(int).clip(0, side - 1), (points.real * side).astype(int).clip(0, side - 1)
