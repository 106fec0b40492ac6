"""CHASE_DB1 (Fraz et al. 2012, CC BY 4.0)."""

import re
from pathlib import Path

from data_modules.errors import UserError
from data_modules.files import find_named
from data_modules.fundus.base import SECOND_OBSERVER, FundusData
from data_modules.fundus.masks import match_masks
from data_modules.image_set import Record


class CHASE_DB1(FundusData):
    """Both eyes of 14 children, who are split by child. The first observer's vessels are the truth."""

    def list_photographs(self, root: Path) -> dict[str, list[Record]]:
        if not (photographs := chase_files(root, "")):
            raise UserError(f"{root} is not CHASE_DB1: it has no Image_01L.jpg. Try --data FundusFolder.")
        masks = {"vessels": match_masks(list(photographs), chase_files(root, "_1stho"), "vessels")}
        if second := chase_files(root, "_2ndho"):
            masks[SECOND_OBSERVER] = match_masks(list(photographs), second, "vessels by the second observer")
        records = [
            Record(name, {"image": file} | {kind: masks[kind][name] for kind in masks}, _child(file))
            for name, file in photographs.items()
        ]
        return {"train": records}


def chase_files(root: Path, suffix: str) -> dict[str, Path]:
    """The photographs, or the masks with this suffix."""
    return find_named(root, rf"image_\d+[lr]{suffix}")


def _child(file: Path) -> str:
    return "eyes " + re.sub("[lr]$", "", file.stem.lower())
