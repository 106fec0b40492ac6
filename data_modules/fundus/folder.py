"""Plain folders of fundus photographs and masks."""

import re
from pathlib import Path, PurePosixPath
from typing import Any

from data_modules.errors import UserError
from data_modules.fundus.annotations import list_parts, read_note
from data_modules.fundus.base import FundusData
from data_modules.fundus.masks import MASK_KINDS
from data_modules.fundus.published import published_data_set
from data_modules.groups import group_finder
from data_modules.image_folder import list_folder, split_files
from data_modules.image_set import Record

_ONE_EYE = re.compile(r"(.*\d)[-_ ]?(?:l|r|left|right|od|os)|(.+?)[-_ ](?:l|r|left|right|od|os)", re.IGNORECASE)


class FundusFolder(FundusData):
    """A folder with `images/`, and `vessels/` or `discs/` or both. Existing train, val and test folders are kept.

    Args:
        group_by: How to tell a photograph's patient, as for ImageFolder. `auto` also joins two eyes whose names end
            in L and R, left and right, or OD and OS.
    """

    def __init__(self, group_by: str = "auto", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.group_by = group_by

    def list_photographs(self, root: Path) -> dict[str, list[Record]]:
        parts = list_parts(root)
        if not ("images" in parts and parts.keys() & MASK_KINDS) and (known := published_data_set(root)):
            raise UserError(f"{root} holds the {known.__name__} data set. Add --data {known.__name__}.")
        if "images" in parts:
            files = {PurePosixPath(name): file for name, file in parts["images"].items()}
            splits = split_files(root, files, group_finder(self.group_by))
        elif parts:
            raise UserError(f"{root} has masks, but no images/ folder with their photographs.")
        else:
            splits = list_folder(root, self.group_by)
        patients = read_note(root)["patients"]

        def patient(record: Record) -> str | None:
            if self.group_by != "auto":
                return record.group
            eye = _ONE_EYE.fullmatch(PurePosixPath(record.name).stem)
            return patients.get(record.name) or record.group or (f"eyes {eye[1] or eye[2]}".lower() if eye else None)

        splits = {
            split: [Record(record.name, {"image": record.source}, patient(record)) for record in records]
            for split, records in splits.items()
        }
        self.attach_masks([record for records in splits.values() for record in records], parts, root)
        return splits
