"""Damage that slideio passes over in silence, turned into errors before it opens the file."""

import struct
from pathlib import Path

import numpy as np
import tifffile

from data_modules.errors import UserError

_RAW, _READABLE_CODECS = 0, (2, 3)  # JPEG and JPEG 2000.


def check_tiff(path: Path) -> None:
    """Refuse a TIFF whose directories or pixels reach past its end."""
    size = path.stat().st_size
    try:
        with tifffile.TiffFile(path) as tiff:
            ends = [int((np.array(page.dataoffsets) + page.databytecounts).max()) for page in tiff.pages]
            tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
            unfinished = any(tiff.filehandle.read(tiff.tiff.offsetsize))  # The last directory points to another.
    except (tifffile.TiffFileError, ValueError, struct.error) as error:
        raise UserError(f"{path} is truncated, damaged or not a slide ({error}).") from None
    if not ends or max(ends) > size or unfinished:
        raise UserError(f"{path} is truncated. Copy it again.")


def check_vsi(path: Path) -> None:
    """Refuse a VSI slide whose pixel files are missing, truncated, or in a form that slideio misreads."""
    folder = path.with_name(f"_{path.stem}_")
    if not (stacks := sorted(folder.glob("*/*.ets"))):
        raise UserError(
            f"{path} needs its companion folder {folder.name}, which holds the pixels, and that is missing or empty. "
            "Keep the two together, and rename them together."
        )
    for stack in stacks:
        try:
            samples, codec = _check_ets(stack)
        except (struct.error, ValueError):
            raise UserError(f"{stack} is truncated or damaged. Copy the slide again.") from None
        is_scan = len(stack.parent.name) > len("stack999")
        if is_scan and codec not in _READABLE_CODECS and (codec != _RAW or samples > 1):
            raise UserError(f"{stack} is not compressed as JPEG or JPEG 2000, so it cannot be read reliably.")


def _check_ets(path: Path) -> tuple[int, int]:
    """Return the samples per pixel and the codec."""
    size = path.stat().st_size
    with path.open("rb") as file:
        magic, dimensions, header_at, table_at, tiles = struct.unpack("<4s8xIQ8xQI", file.read(44))
        if magic != b"SIS\0" or dimensions > 16:
            raise ValueError
        row = np.dtype([("place", "<i4", 1 + dimensions), ("offset", "<u8"), ("length", "<u4"), ("unused", "<u4")])
        if table_at + tiles * row.itemsize > size or header_at > size:
            raise ValueError
        file.seek(table_at)
        table = np.frombuffer(file.read(tiles * row.itemsize), row)
        if (table["offset"] + table["length"] > size).any():
            raise ValueError
        file.seek(header_at)
        return struct.unpack("<12xI4xI", file.read(24))
