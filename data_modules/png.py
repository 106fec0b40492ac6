"""A PNG writer that takes an image band by band, so that the whole never has to be in memory."""

import struct
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from zlib_ng import zlib_ng as zlib

from data_modules.files import atomic_write
from data_modules.images import Pixels

_COLOUR_TYPES = {1: 0, 3: 2}
_FILTER_UP = 2


def write_png(path: Path, image: Pixels) -> None:
    """Write a grey or RGB image."""
    write_png_bands(path, [image], image.shape)


def write_png_bands(path: Path, bands: Iterable[Pixels], shape: tuple[int, ...], description: str = "") -> None:
    """Write an image of `shape` from its horizontal bands, top first."""
    height, width, channels = shape
    # Filtered tissue has few repeats to find: run-length coding is as small as a search, and far faster.
    deflate = zlib.compressobj(1, strategy=zlib.Z_RLE)
    with atomic_write(path, durable=False) as file:

        def write_chunk(kind: bytes, data: bytes) -> None:
            checksum = zlib.crc32(data, zlib.crc32(kind))
            file.writelines((struct.pack(">I", len(data)), kind, data, struct.pack(">I", checksum)))

        file.write(b"\x89PNG\r\n\x1a\n")
        write_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, _COLOUR_TYPES[channels], 0, 0, 0))
        if description:
            write_chunk(b"tEXt", b"Description\0" + description.encode("latin-1"))
        above = np.zeros(width * channels, np.uint8)
        for band in bands:
            rows = band.reshape(len(band), -1)
            lines = np.empty((len(rows), 1 + rows.shape[1]), np.uint8)
            lines[:, 0] = _FILTER_UP
            lines[0, 1:] = rows[0] - above
            np.subtract(rows[1:], rows[:-1], out=lines[1:, 1:])
            above = rows[-1].copy()
            write_chunk(b"IDAT", deflate.compress(lines.data))
        write_chunk(b"IDAT", deflate.flush())
        write_chunk(b"IEND", b"")
