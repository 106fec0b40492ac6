"""SICAPv2: prostate biopsy patches (Silva-Rodriguez et al. 2020, CC BY 4.0), as downloaded."""

from pathlib import Path
from typing import Any, Literal

from data_modules.base import ImageDataModule
from data_modules.errors import UserError, name_some
from data_modules.files import child, existing_folder, find_images
from data_modules.image_set import Record
from data_modules.layouts import find_sicap
from data_modules.sheets import read_columns


class SICAPv2(ImageDataModule):
    """SICAPv2. Its patches overlap by half, so only a split by patient keeps test pixels out of training.

    Args:
        root: The folder with `images/`, `partition/` and `wsi_labels.xlsx`, or its parent.
        partition: `official` follows the published workbooks, and patches that they omit follow their patient.
            `patients` is a seeded split by patient. `random_leaky` splits patches at random, and inflates scores.
        fold: Which official validation fold to hold out.
    """

    def __init__(
        self,
        root: str | None = None,
        partition: Literal["official", "patients", "random_leaky"] = "official",
        fold: Literal[1, 2, 3, 4] = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.root, self.partition, self.fold = root, partition, fold

    def list_images(self) -> dict[str, list[Record]]:
        root = find_sicap(existing_folder(self.root, "--data.root"))
        if root is None:
            raise UserError(
                f"{self.root} is not SICAPv2: it has no wsi_labels.xlsx. For a plain folder add --data ImageFolder."
            )
        patients = _Patients(_entry(root, "wsi_labels.xlsx"))
        images = _entry(root, "images")
        files = {file.relative_to(images).as_posix(): file for file in find_images(images)}
        held_out = self._official_patients(root, patients) if self.partition == "official" else {}
        splits: dict[str, list[Record]] = {}
        for name, file in files.items():
            patient = patients.of(file.name)
            group = None if self.partition == "random_leaky" else f"sicap {patient}"
            splits.setdefault(held_out.get(patient, "train"), []).append(Record(name, file, group))
        return splits

    def _official_patients(self, root: Path, patients: "_Patients") -> dict[str, str]:
        present = {file.stem.lower() for file in find_images(_entry(root, "images"))}
        fold = ("Validation", f"Val{self.fold}")
        sheets = {"train": (*fold, "Train.xlsx"), "val": (*fold, "Test.xlsx"), "test": ("Test", "Test.xlsx")}
        splits: dict[str, str] = {}
        for split, parts in sheets.items():
            sheet = _entry(root, "partition", *parts)
            names = [name for (name,) in read_columns(sheet, ["image_name"])]
            if missing := [name for name in names if Path(name).stem.lower() not in present]:
                raise UserError(
                    f"{sheet} lists {len(missing)} images that are missing: {name_some(missing, 2)}. Complete the "
                    "download, or split the images that you have with --data.partition patients."
                )
            splits |= {patients.of(name): split for name in names}
        return splits

    def protocol(self, split: str) -> dict[str, Any]:
        return super().protocol(split) | {"partition": self.partition}


class _Patients:
    """The patient of each patch, through its slide."""

    def __init__(self, table: Path) -> None:
        self._table = table
        self._by_slide = {slide.lower(): patient for slide, patient in read_columns(table, ["slide_id", "patient_id"])}

    def of(self, patch: str) -> str:
        if patient := self._by_slide.get(patch.lower().partition("_block_region_")[0]):
            return patient
        raise UserError(f"{self._table} gives no patient for the slide of {patch}. Keep the downloaded file names.")


def _entry(root: Path, *names: str) -> Path:
    path = root
    for name in names:
        if (found := child(path, name)) is None:
            raise UserError(f"SICAPv2 is incomplete: {root.joinpath(*names)} is missing.")
        path = found
    return path
