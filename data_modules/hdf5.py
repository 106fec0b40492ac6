"""Fast random access to images in HDF5 files, however they were stored."""

import gzip
import math
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from data_modules.cache import cached_file, file_state
from data_modules.errors import UserError, name_some
from data_modules.images import Pixels
from data_modules.parallel import progress
from data_modules.stores import INDEX, ImageStore, describe

_SLAB_BYTES, _LARGEST_SLAB_BYTES = 2**26, 2**30


@contextmanager
def open_dataset(path: Path, key: str) -> Iterator[Any]:
    """One array of a file. A gzipped file is unpacked into the cache, so the data folder may be read-only."""
    import h5py

    try:
        with h5py.File(_unpacked(path), "r", locking=False) as file:
            if not isinstance(dataset := file.get(key), h5py.Dataset):
                raise UserError(f"{path} has no array named {key}; it holds {', '.join(file) or 'nothing'}.")
            yield dataset
    except OSError as error:
        cause = "is truncated" if "truncated" in str(error) else f"is not a readable HDF5 file ({error})"
        raise UserError(f"{path} {cause}. Download it again.") from error


def _unpacked(path: Path) -> Path:
    def unpack(target: BinaryIO) -> None:
        bar: Any
        try:
            with path.open("rb") as packed, progress(None, f"Unpacking {path.name}", unit="B", unit_scale=True) as bar:
                source = gzip.GzipFile(fileobj=packed)
                while block := source.read(_SLAB_BYTES):
                    bar.update(target.write(block))
        except EOFError:
            raise UserError(f"{path} is truncated. Download it again.") from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise UserError(
                f"{path} is damaged, or a web page in place of the data ({error}). Download it again."
            ) from None

    return (
        cached_file("unpacked", [path.absolute()], file_state(path), unpack) if path.suffix.lower() == ".gz" else path
    )


class RawArray(NamedTuple):
    """uint8 images of one shape that lie back to back in a file."""

    path: Path
    offset: int
    length: int
    shape: tuple[int, ...]


def raw_images(path: Path, key: str) -> RawArray:
    """Locate the images in the file itself if they are contiguous; else rewrite them so, once, in the cache."""
    with open_dataset(path, key) as dataset:
        if dataset.ndim != 4 or dataset.shape[3] != 3 or dataset.dtype != np.uint8 or not len(dataset):
            raise UserError(f"{path} must hold uint8 RGB images, not {dataset.dtype} of shape {dataset.shape}.")
        count, *shape = dataset.shape
        if (offset := dataset.id.get_offset()) is not None:
            return RawArray(Path(dataset.file.filename), offset, count, tuple(shape))

        def rewrite(target: BinaryIO) -> None:
            row_bytes, chunk = int(np.prod(shape)), (dataset.chunks or [1])[0]
            rows = min(max(1, _SLAB_BYTES // row_bytes // chunk) * chunk, max(1, _LARGEST_SLAB_BYTES // row_bytes))
            for first in progress(range(0, count, rows), f"Reading {path.name}", unit="slab"):
                try:
                    slab = dataset[first : first + rows]
                except OSError as error:
                    raise UserError(f"{path} is damaged ({error}). Download it again.") from error
                target.write(slab.data)

        return RawArray(
            cached_file("contiguous", [path.absolute(), key], file_state(path), rewrite), 0, count, tuple(shape)
        )


class RawStore(ImageStore):
    """Reads single images with plain file reads: as fast as a memory map, and the process's memory stays flat.

    Args:
        sources: For each image, its array and its row there.
    """

    def __init__(self, sources: Sequence[tuple[RawArray, int]]) -> None:
        self._files: list[BinaryIO] = []
        self._arrays = list(dict.fromkeys(array for array, _ in sources))
        if len({array.shape for array in self._arrays}) > 1:
            raise UserError(f"The images in {name_some(array.path for array in self._arrays)} differ in size.")
        self._places = np.array([(self._arrays.index(a), a.offset + row * math.prod(a.shape)) for a, row in sources])

        def build(file: BinaryIO) -> None:
            rows = progress(range(len(sources)), "Indexing", unit="image")
            np.save(file, np.fromiter((describe(self[row]) for row in rows), INDEX, len(sources)))

        slot = [*(array.path.absolute() for array in self._arrays), len(sources)]
        state = [*(file_state(array.path) for array in self._arrays), self._places.tobytes().hex()]
        self.index: NDArray[Any] = np.load(cached_file("index", slot, state, build))

    def __getitem__(self, row: int) -> Pixels:
        return self.take(np.array([row]))[0]

    def take(self, rows: NDArray[np.int64]) -> Pixels:
        if not self._files:
            self._files = [array.path.open("rb", buffering=0) for array in self._arrays]
        images, handles = np.empty((len(rows), *self._arrays[0].shape), np.uint8), [f.fileno() for f in self._files]
        for image, (number, offset) in zip(images, self._places[rows].tolist(), strict=True):
            if os.preadv(handles[number], (image,), offset) != image.size:
                raise UserError(f"{self._arrays[number].path} is truncated. Download it again.")
        return images

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_files": []}  # Workers open their own.

    def __del__(self) -> None:
        for file in self._files:
            file.close()
