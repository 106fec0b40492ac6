"""Messidor and Messidor-2 (Decenciere et al. 2014): for research and teaching only, and not to be passed on."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from data_modules.errors import UserError, name_some
from data_modules.files import find_files, find_named
from data_modules.fundus.base import FundusData
from data_modules.fundus.grades import SHEET_SUFFIXES, listed_stem, read_grades
from data_modules.image_set import Record
from data_modules.sheets import read_columns

_PHOTOGRAPH = r"\d{8}_\d+_\d{4}_pp|im\d{6}"
# The publisher's notices of 2016 and 2017. The sheets still hold the old grades and both copies.
_CORRECTED_GRADES = {
    "20051020_63045_0100_pp": 0,
    "20051020_64007_0100_pp": 3,
    "20051020_63936_0100_pp": 1,
    "20060523_48477_0100_pp": 3,
}
_DUPLICATES = {
    f"{day}_{number}_0400_pp"
    for day, numbers in {
        20051202: (54744, 40508, 41238, 41260, 54530, 55607, 41034, 54555, 54611, 55498),
        20051205: (33025, 35099, 35110),
    }.items()
    for number in numbers
}


class Messidor(FundusData):
    """Messidor-1 as unpacked, with its grades corrected and its 13 duplicates dropped. It has no masks or patient ids.

    Args:
        max_grade: Keep retinopathy up to this grade. The paper leaves out grade 3.
        val_fraction: With the next, the paper's 614 training, 155 validation and 177 test images of 946.
        test_fraction: See `val_fraction`.
    """

    def __init__(
        self, max_grade: int = 2, val_fraction: float = 155 / 769, test_fraction: float = 177 / 946, **kwargs: Any
    ) -> None:
        super().__init__(val_fraction=val_fraction, test_fraction=test_fraction, **kwargs)
        self.max_grade = max_grade

    def list_photographs(self, root: Path) -> dict[str, list[Record]]:
        if not (sheets := grade_sheets(root)):
            raise UserError(f"{root} is not Messidor: it has no Annotation_Base11.xls. Try --data FundusFolder.")
        grades = {stem: _CORRECTED_GRADES.get(stem, grade) for stem, grade in read_grades(sheets, highest=3).items()}
        files = _listed_photographs(root, grades.keys() - _DUPLICATES, sheets, ignored=_DUPLICATES)
        kept = [file for stem, file in files.items() if grades[stem] <= self.max_grade]
        return {"train": [Record(file.name, {"image": file}) for file in kept]}


class Messidor2(FundusData):
    """Messidor-2 as unpacked, split by the pairs of eyes in messidor-2.csv. It repeats much of Messidor-1."""

    def list_photographs(self, root: Path) -> dict[str, list[Record]]:
        if not (sheets := pair_sheets(root)):
            raise UserError(f"{root} is not Messidor-2: it has no messidor-2.csv. Try --data FundusFolder.")
        pairs = [[listed_stem(eye) for eye in pair if eye] for pair in read_columns(sheets[0], ["left", "right"])]
        patients = {eye: f"eyes {pair[0]}" for pair in pairs for eye in pair}
        files = _listed_photographs(root, patients, sheets[:1])
        return {"train": [Record(file.name, {"image": file}, patients[stem]) for stem, file in files.items()]}


def grade_sheets(root: Path) -> list[Path]:
    """Messidor-1's sheets, wherever they were unpacked."""
    return _sheets(root, r"annotation[_ ]?base\d+")


def pair_sheets(root: Path) -> list[Path]:
    """Messidor-2's table of eyes."""
    return _sheets(root, r"messidor[-_ ]?2")


def _sheets(root: Path, pattern: str) -> list[Path]:
    return [file for file in find_files(root, SHEET_SUFFIXES) if re.fullmatch(pattern, file.stem, re.IGNORECASE)]


def _listed_photographs(
    root: Path, listed: Collection[str], sheets: list[Path], ignored: Collection[str] = ()
) -> dict[str, Path]:
    """The photographs by stem, which must be exactly the listed ones."""
    files: dict[str, Path] = {}
    for file in find_named(root, _PHOTOGRAPH).values():
        if file.stem.lower() not in ignored and files.setdefault(file.stem.lower(), file) != file:
            raise UserError(f"{files[file.stem.lower()]} and {file} have one name. Move one out of {root}.")
    names = name_some((sheet.name for sheet in sheets), 2)
    if missing := sorted(set(listed) - files.keys()):
        raise UserError(f"{len(missing)} photograph(s) listed in {names} are missing: {name_some(missing)}.")
    if unlisted := [file.name for stem, file in files.items() if stem not in listed]:
        raise UserError(f"{len(unlisted)} photograph(s) are not listed in {names}: {name_some(unlisted)}.")
    return dict(sorted(files.items()))
