"""Reading a few hundred rows of a `metrics.csv` of any length."""

import csv
import math
import mmap
from pathlib import Path

import numpy as np

from data_modules.subsets import evenly_spread

_EVEN_ROWS, _VALIDATION_ROWS, _CHUNK_BYTES = 150, 150, 2**18


def read_curves(path: Path) -> list[dict[str, float]]:
    """Evenly spread rows and validation rows, the last of each included. Only line ends are looked at in the others."""
    if not path.stat().st_size:
        return []
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        ends, filled = _line_ends(text)
        rows = np.arange(1, len(ends))  # A last line that a crash cut short has no end.
        chosen = np.union1d(_spread(rows, _EVEN_ROWS), _spread(rows[filled[1:]], _VALIDATION_ROWS)).tolist()
        lines = [text[: ends[0]], *(text[ends[row - 1] + 1 : ends[row]] for row in chosen)] if len(ends) else [b""]
    names, *cells = csv.reader(line.decode("utf-8-sig") for line in lines)
    parsed = [{name: float(cell) for name, cell in zip(names, row, strict=True) if cell} for row in cells if any(row)]
    return [{"step": row["step"]} | {name: x for name, x in row.items() if math.isfinite(x)} for row in parsed]


def _line_ends(text: mmap.mmap) -> tuple[np.typing.NDArray[np.intp], np.typing.NDArray[np.bool_]]:
    """Where each line ends, and whether its last cell is filled. Columns are sorted, so that cell is a validation's."""
    data = np.frombuffer(text, np.uint8)
    starts = range(0, len(data), _CHUNK_BYTES)
    ends = np.concatenate([at + np.flatnonzero(data[at : at + _CHUNK_BYTES] == ord("\n")) for at in starts])
    return ends, data[ends - 1 - (data[ends - 1] == ord("\r"))] != ord(",")


def _spread(rows: np.typing.NDArray[np.intp], most: int) -> np.typing.NDArray[np.intp]:
    return rows[evenly_spread(len(rows), most)]
