"""Writing a pyramidal TIFF in memory that does not grow with the slide."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, Literal, TypeAlias

import cv2
import imagecodecs
import numpy as np
import tifffile

from data_modules.files import atomic_write
from data_modules.images import Pixels
from data_modules.parallel import progress, threaded_map

Layout: TypeAlias = Literal["openslide", "ome"]
Compression: TypeAlias = Literal["jpeg", "deflate"]
BLOCK, TILE = 1024, 256
_JPEG_QUALITY = 95


def write_pyramid(
    path: Path,
    render: Callable[[int, int, int, int], Pixels],
    size: tuple[int, int],
    microns_per_pixel: float | None,
    *,
    layout: Layout = "openslide",
    compression: Compression = "jpeg",
    description: str = "",
    threads: int = 1,
) -> None:
    """Write the image of which `render(left, top, width, height)` gives any block. The file appears only when whole.

    `openslide` stores the levels as successive pages. `ome` nests them as OME-TIFF; OpenSlide sees only the first.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=path.parent) as spool:
        levels = _Levels(size, spool, compression)

        def finish_block(place: tuple[int, int]) -> tuple[tuple[int, int], Pixels]:
            left, top = (index * BLOCK for index in place)
            block = render(left, top, min(BLOCK, size[0] - left), min(BLOCK, size[1] - top))
            return place, levels.store(0, place, block)

        across, down = levels.blocks(0)
        blocks = threaded_map(finish_block, _z_order(across, down), threads)
        for place, half in progress(blocks, path.name, total=across * down, unit="block"):
            levels.pass_up(1, place, half)
        with atomic_write(path) as file, tifffile.TiffWriter(file, bigtiff=True, ome=layout == "ome") as tiff:
            for level, (width, height) in enumerate(levels.sizes):
                tiff.write(
                    levels.encoded_tiles(level),
                    shape=(height, width, 3),
                    dtype=np.uint8,
                    tile=(TILE, TILE),
                    photometric="rgb",
                    compression=compression,
                    subsampling=(1, 1) if compression == "jpeg" else None,
                    predictor=compression == "deflate" or None,
                    subfiletype=int(level > 0),
                    software="histosynth",
                    **_level_tags(level, len(levels.sizes), microns_per_pixel, layout, description),
                )


def _level_tags(level: int, count: int, microns: float | None, layout: Layout, description: str) -> dict[str, Any]:
    tags: dict[str, Any] = {"metadata": None}
    if microns:
        tags |= {"resolution": (1e4 / microns / 2**level,) * 2, "resolutionunit": "CENTIMETER"}
    if level == 0 and layout == "ome":
        sizes = {"PhysicalSizeX": microns, "PhysicalSizeY": microns} if microns else {}
        tags |= {"subifds": count - 1, "metadata": {"axes": "YXS", "Description": description, **sizes}}
    elif level == 0:
        tags["description"] = description
    return tags


def _z_order(across: int, down: int) -> Iterator[tuple[int, int]]:
    """Quadrant by quadrant, so that each level has at most one unfinished block."""

    def visit(x: int, y: int, span: int) -> Iterator[tuple[int, int]]:
        if x >= across or y >= down:
            return
        if span == 1:
            yield x, y
        for dy, dx in np.ndindex(2, 2) if span > 1 else ():
            yield from visit(x + dx * span // 2, y + dy * span // 2, span // 2)

    return visit(0, 0, 1 << (max(across, down) - 1).bit_length())


class _Levels:
    """Encoded tiles of every level, spooled in the order that they are made. TIFF wants them row by row."""

    def __init__(self, size: tuple[int, int], spool: IO[bytes], compression: Compression) -> None:
        self.sizes = [size]
        while max(self.sizes[-1]) > TILE:
            self.sizes.append((-(-self.sizes[-1][0] // 2), -(-self.sizes[-1][1] // 2)))
        self._spool, self._compression, self._lock = spool, compression, threading.Lock()
        self._spans = [np.zeros((-(-height // TILE), -(-width // TILE), 2), np.int64) for width, height in self.sizes]
        self._unfinished: dict[int, Pixels] = {}

    def blocks(self, level: int) -> tuple[int, int]:
        width, height = self.sizes[level]
        return -(-width // BLOCK), -(-height // BLOCK)

    def store(self, level: int, place: tuple[int, int], block: Pixels) -> Pixels:
        """Spool a block's tiles, and return it at half the size."""
        height, width = block.shape[:2]
        padded = np.pad(block, ((0, -height % TILE), (0, -width % TILE), (0, 0)), "edge")
        for row, column in np.ndindex(len(padded) // TILE, padded.shape[1] // TILE):
            encoded = self._encode(np.ascontiguousarray(padded[row * TILE :, column * TILE :][:TILE, :TILE]))
            with self._lock:
                span = self._spool.tell(), self._spool.write(encoded)
            self._spans[level][place[1] * BLOCK // TILE + row, place[0] * BLOCK // TILE + column] = span
        return cv2.resize(padded, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)[
            : -(-height // 2), : -(-width // 2)
        ]  # type: ignore[return-value]

    def pass_up(self, level: int, child: tuple[int, int], half: Pixels) -> None:
        """Place a halved block of the level below. The last child of a block completes it."""
        if level == len(self.sizes):
            return
        left, top = (index % 2 * BLOCK // 2 for index in child)
        canvas = self._unfinished.setdefault(level, np.empty((BLOCK, BLOCK, 3), np.uint8))
        bottom, right = top + half.shape[0], left + half.shape[1]
        canvas[top:bottom, left:right] = half
        if all(index % 2 or index == count - 1 for index, count in zip(child, self.blocks(level - 1), strict=True)):
            place = child[0] // 2, child[1] // 2
            self.pass_up(level + 1, place, self.store(level, place, canvas[:bottom, :right]))

    def encoded_tiles(self, level: int) -> Iterator[bytes]:
        for offset, length in self._spans[level].reshape(-1, 2):
            self._spool.seek(offset)
            yield self._spool.read(length)

    def _encode(self, tile: Pixels) -> bytes:
        if self._compression == "jpeg":
            return bytes(imagecodecs.jpeg8_encode(tile, _JPEG_QUALITY, subsampling=(1, 1)))
        return bytes(imagecodecs.deflate_encode(imagecodecs.delta_encode(tile, axis=1).tobytes(), level=1))
