"""Retinopathy grades from sheets."""

import math
from collections.abc import Iterable
from pathlib import Path

from data_modules.errors import UserError
from data_modules.files import IMAGE_SUFFIXES
from data_modules.sheets import read_columns

SHEET_SUFFIXES = frozenset({".csv", ".xls", ".xlsx"})


def listed_stem(name: str) -> str:
    """A photograph's name in a sheet, in lower case and without any image suffix."""
    return (Path(name).stem if Path(name).suffix.lower() in IMAGE_SUFFIXES else name).lower()


def read_grades(sheets: Iterable[Path], highest: int) -> dict[str, int]:
    """Each listed photograph's grade, by `listed_stem`."""
    grades: dict[str, int] = {}
    for sheet in sheets:
        for name, text in read_columns(sheet, ["Image name", "Retinopathy grade"]):
            if not name or (grade := _number(text)) not in range(highest + 1):
                raise UserError(f"{sheet} gives {name!r} the grade {text!r}. A row needs a name and 0 to {highest}.")
            if grades.setdefault(listed_stem(name), int(grade)) != grade:
                raise UserError(f"{sheet} gives {name} a second, different grade.")
    return grades


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan
