"""Recording a run in `metrics.csv`."""

import csv
import io
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from data_modules.errors import UserError
from data_modules.files import write_text
from data_modules.images import Pixels


def read_metrics(path: Path) -> list[dict[str, float]]:
    """The rows of a metrics file, without their empty cells. A last line that a crash cut short is dropped."""
    try:
        text = path.read_text(encoding="utf-8-sig") if path.exists() else ""
        rows = csv.DictReader(io.StringIO(text[: text.rfind("\n") + 1]))
        return [{name: float(cell) for name, cell in row.items() if cell or name == "step"} for row in rows]
    except (ValueError, TypeError, csv.Error) as error:
        raise UserError(f"{path} is damaged ({error}). Restore it, or remove it and lose its curves.") from None


class CsvSink:
    """One row per logged step. Rows after `step` belong to an interrupted attempt, and will be written again."""

    def __init__(self, path: Path, step: int) -> None:
        self._path, self._columns = path, ["step"]
        self._rewrite([row for row in read_metrics(path) if row["step"] <= step])

    def write(self, step: int, values: Mapping[str, float], pictures: Mapping[str, Pixels]) -> None:
        row = {"step": step, **values}
        if row.keys() - self._columns:
            self._rewrite([*read_metrics(self._path), row])
        elif values:
            with self._path.open("a", encoding="utf-8", newline="") as file:
                file.write(_lines([self._cells(row)]))
                file.flush()
                os.fsync(file.fileno())  # A checkpoint must never be ahead of its rows.

    def note_best(self, step: int, values: Mapping[str, float]) -> None:
        """Do nothing: the curves show it."""

    def close(self, success: bool) -> None:
        """Do nothing: the file is never held open."""

    def _rewrite(self, rows: list[dict[str, float]]) -> None:
        self._columns = ["step", *sorted({name for row in rows for name in row} - {"step"})]
        write_text(self._path, _lines([self._columns, *map(self._cells, rows)]))

    def _cells(self, row: Mapping[str, float]) -> list[object]:
        return [int(row["step"]), *(row.get(name, "") for name in self._columns[1:])]


def _lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
