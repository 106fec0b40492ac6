"""Reading spreadsheets as people save them, and writing CSV that is safe to open."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from data_modules.errors import UserError

_HEADER_WITHIN = 100


def read_columns(path: Path, columns: Sequence[str]) -> list[tuple[str, ...]]:
    """The named columns of a workbook or CSV file as text, from the first sheet that has them all.

    Headers match in any case and spacing. Titles above the header and empty rows are skipped.
    """
    wanted = [_header(column) for column in columns]
    for sheet in _sheets(path):
        rows = iter(sheet)
        for row in itertools.islice(rows, _HEADER_WITHIN):
            headers = [_header(_text(cell)) for cell in row]
            if set(wanted) <= set(headers):
                places = [headers.index(name) for name in wanted]
                picked = (tuple(_text(below[at]) if at < len(below) else "" for at in places) for below in rows)
                return [values for values in picked if any(values)]
    raise UserError(f"{path} has no header row with the column(s) {', '.join(columns)}.")


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Rows as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and re.match(r"[\t\r\n]|\s*[=+\-@]", cell) else cell

    text = io.StringIO()
    csv.writer(text).writerows(map(inert, row) for row in rows)
    return text.getvalue()


def _sheets(path: Path) -> list[Iterable[Sequence[object]]]:
    """A workbook's sheets, or a CSV file as read with each usual separator."""
    try:
        if path.suffix.lower() == ".csv":
            lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
            return [csv.reader(lines, delimiter=separator, skipinitialspace=True) for separator in ",;\t"]
        with CalamineWorkbook.from_path(path) as book:
            return [book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names]
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except (CalamineError, OSError) as error:
        raise UserError(f"Cannot read {path} as a spreadsheet: {error}") from error


def _text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


def _header(text: str) -> str:
    return re.sub(r"[\s_-]+", "", text.lower())
