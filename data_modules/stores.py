"""Decoded images, ready for random access."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, Protocol, TypeVar

import numpy as np
import xxhash
from numpy.typing import ArrayLike, NDArray

from data_modules.cache import cached_file
from data_modules.images import Pixels
from data_modules.parallel import progress, threaded_map

Source = TypeVar("Source")
INDEX = np.dtype([("shape", "<i8", 3), ("digest", "<u8")])
_FORMAT = 1


class ImageStore(Protocol):
    """Images by row, with an index that gives each one's shape and a hash of its pixels."""

    index: NDArray[Any]

    def __getitem__(self, row: int) -> Pixels: ...

    def take(self, rows: NDArray[np.int64]) -> list[Pixels] | Pixels:
        """A list of images, or one new array of them that the caller may change."""
        return [self[row] for row in rows.tolist()]


def describe(image: Pixels) -> tuple[tuple[int, ...], int]:
    """An image's row of the index."""
    return image.shape, xxhash.xxh3_64_intdigest(np.ascontiguousarray(image[..., :3]).data)


def set_fingerprint(digests: ArrayLike) -> str:
    """A hash of the images with these digests, whatever their files' names, order, format or place."""
    return xxhash.xxh3_64_hexdigest(np.sort(np.asarray(digests, np.uint64)).tobytes())


class MemoryStore(ImageStore):
    """A few images held in memory."""

    def __init__(self, images: Iterable[Pixels]) -> None:
        self._images = list(images)
        self.index = np.array([describe(image) for image in self._images], INDEX)

    def __getitem__(self, row: int) -> Pixels:
        return self._images[row]


class CachedStore(ImageStore):
    """Images decoded once into one file (all pixels, then the index) that every process maps.

    Args:
        sources: What `decode` turns into each image.
        slot: Names the data set; see `cached_file`.
        state: Everything that the pixels depend on.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        decode: Callable[[Source], Pixels],
        slot: Iterable[object],
        state: Iterable[object],
    ) -> None:
        def build(file: BinaryIO) -> None:
            rows = []
            for image in progress(threaded_map(decode, sources), "Decoding", total=len(sources), unit="image"):
                file.write(np.ascontiguousarray(image).data)
                rows.append(describe(image))
            file.write(np.array(rows, INDEX).tobytes())

        self._path: Path = cached_file("images", slot, [_FORMAT, *state], build)
        self.index: NDArray[Any] = self._bytes[-len(sources) * INDEX.itemsize :].copy().view(INDEX)
        self._offsets = np.concatenate([[0], self.index["shape"].prod(axis=1).cumsum()])

    @cached_property
    def _bytes(self) -> Pixels:
        return np.asarray(np.memmap(self._path, np.uint8, mode="r"))

    def __getitem__(self, row: int) -> Pixels:
        return self._bytes[self._offsets[row] : self._offsets[row + 1]].reshape(self.index["shape"][row])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_bytes"}  # Workers map it themselves.
