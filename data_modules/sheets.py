"""Reading spreadsheets as people save them."""

import re
from collections.abc import Sequence
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from data_modules.errors import UserError


def read_columns(path: Path, columns: Sequence[str]) -> list[tuple[str, ...]]:
    """The named columns of a workbook as text, from the first sheet that has them all.

    Headers match in any case and spacing. Titles above the header and empty rows are skipped.
    """
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            sheets = [
                workbook.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in workbook.sheet_names
            ]
    except (CalamineError, OSError) as error:
        raise UserError(f"Cannot read {path} as a spreadsheet: {error}") from error
    wanted = [_header(column) for column in columns]
    for sheet in sheets:
        rows = [[_text(cell) for cell in row] for row in sheet]
        for number, row in enumerate(rows):
            headers = [_header(cell) for cell in row]
            if set(wanted) <= set(headers):
                picked = (tuple(below[headers.index(name)] for name in wanted) for below in rows[number + 1 :])
                return [values for values in picked if any(values)]
    raise UserError(f"{path} has no header row with the column(s) {', '.join(columns)}.")


def _text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


def _header(text: str) -> str:
    return re.sub(r"[\s_-]+", "", text.lower())
