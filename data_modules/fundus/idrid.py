"""IDRiD (Porwal et al. 2018, CC BY 4.0)."""

import logging
from pathlib import Path
from typing import Any, Literal

from data_modules.errors import UserError, name_some
from data_modules.files import find_files, find_named
from data_modules.fundus.base import FundusData
from data_modules.fundus.grades import SHEET_SUFFIXES, read_grades
from data_modules.fundus.masks import match_masks
from data_modules.image_set import Record

log = logging.getLogger("histosynth")


class IDRiD(FundusData):
    """IDRiD, found by its file names under `root`. A folder whose name holds `testing` is kept as the test split.

    Args:
        part: `disc`, the 81 photographs with disc masks, or `graded`, which has no masks. Null takes the first that
            is there. They may share photographs, so they are never mixed.
        max_grade: Of the graded part, keep only retinopathy up to this grade (0 to 4).
    """

    def __init__(
        self, part: Literal["disc", "graded"] | None = None, max_grade: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.part, self.max_grade = part, max_grade

    def list_photographs(self, root: Path) -> dict[str, list[Record]]:
        parts = {"disc": idrid_files(root, r"\d\d"), "graded": idrid_files(root, r"\d\d\d")}
        part = self.part or ("disc" if parts["disc"] else "graded")
        if not (photographs := parts[part]):
            raise UserError(f"{root} holds none of IDRiD's {part} photographs. Try --data FundusFolder.")
        if self.max_grade is not None and part == "disc":
            raise UserError("--data.max_grade applies to --data.part graded only.")
        discs = match_masks(list(photographs), idrid_files(root, r"\d\d_od"), "discs") if part == "disc" else {}
        splits: dict[str, list[Record]] = {}
        for name, file in photographs.items():
            masks = {"discs": discs[name]} if discs else {}
            splits.setdefault(_split(name), []).append(Record(name, {"image": file} | masks))
        return {split: self._within_grade(root, split, records) for split, records in splits.items()}

    def _within_grade(self, root: Path, split: str, records: list[Record]) -> list[Record]:
        if self.max_grade is None:
            return records
        sheets = [file for file in find_files(root, SHEET_SUFFIXES) if "label" in file.name.lower()]
        grades = read_grades([sheet for sheet in sheets if _split(sheet.name) == split], highest=4)
        stems = {record.name: record.source["image"].stem.lower() for record in records}
        if ungraded := [name for name, stem in stems.items() if stem not in grades]:
            raise UserError(f"No label sheet under {root} grades {name_some(ungraded)}.")
        if missing := sorted(grades.keys() - stems.values()):
            log.warning("The label sheet lists %d photographs that are missing: %s.", len(missing), name_some(missing))
        return [record for record in records if grades[stems[record.name]] <= self.max_grade]


def idrid_files(root: Path, pattern: str) -> dict[str, Path]:
    """The files named `IDRiD_` and this pattern. The localisation part repeats the graded one, and is skipped."""
    return {name: file for name, file in find_named(root, f"idrid_{pattern}").items() if "localiz" not in name.lower()}


def _split(name: str) -> str:
    return "test" if "testing" in name.lower() else "train"
