"""DRIVE (Staal et al. 2004), which may not be copied or passed on."""

from pathlib import Path

from data_modules.errors import UserError, name_some
from data_modules.files import child, find_images
from data_modules.fundus.base import SECOND_OBSERVER, FundusData
from data_modules.image_set import Record
from data_modules.layouts import find_drive

_FOLDERS = {"vessels": "1st_manual", "field": "mask", SECOND_OBSERVER: "2nd_manual"}


class DRIVE(FundusData):
    """DRIVE as downloaded. The current download has no test labels, so the test split is then carved from training."""

    def list_photographs(self, root: Path) -> dict[str, list[Record]]:
        if (found := find_drive(root)) is None:
            raise UserError(f"{root} is not DRIVE: it has no training/1st_manual. Try --data FundusFolder.")
        folders = {"train": child(found, "training"), "test": child(found, "test")}
        return {split: _read_split(f) for split, f in folders.items() if f and child(f, _FOLDERS["vessels"])}


def _read_split(folder: Path) -> list[Record]:
    if (images := child(folder, "images")) is None:
        raise UserError(f"DRIVE is incomplete: {folder / 'images'} is missing.")
    photographs = _by_number(images)
    masks = {kind: _by_number(found) for kind, name in _FOLDERS.items() if (found := child(folder, name))}
    for kind, files in masks.items():
        if lonely := [file.name for number, file in photographs.items() if number not in files]:
            raise UserError(f"{folder / _FOLDERS[kind]} has no mask for {name_some(lonely)}.")
    return [
        Record(file.name, {"image": file} | {kind: files[number] for kind, files in masks.items()})
        for number, file in photographs.items()
    ]


def _by_number(folder: Path) -> dict[str, Path]:
    return {file.stem.partition("_")[0].lstrip("0"): file for file in find_images(folder)}
