"""PCam200 (Kawai, Ota and Yamaoka 2023, CC0): 512 px lymph-node patches."""

from typing import Any

from data_modules.base import ImageDataModule
from data_modules.errors import UserError
from data_modules.files import child, existing_folder
from data_modules.image_folder import list_folder
from data_modules.image_set import Record


class PCam200(ImageDataModule):
    """`{train,val,test}/{normal,tumor}/<case>/<patch>`. As in its makers' loader, files beside the cases are skipped.

    Args:
        root: The folder that holds the splits, or its parent.
    """

    def __init__(self, root: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.root = root

    def list_images(self) -> dict[str, list[Record]]:
        root = existing_folder(self.root, "--data.root")
        root = child(root, "PCam200") or root
        splits = {}
        if (train := child(root, "train")) and child(train, "normal") and child(train, "tumor"):
            splits = {
                split: [_by_case(record) for record in records if record.name.count("/") > 2]
                for split, records in list_folder(root, "image").items()
            }
        if not splits.get("train"):
            raise UserError(
                f"{root} is not PCam200: it has no train/normal/<case> and train/tumor/<case> folders. "
                "Add --data PCam for the HDF5 files, or --data ImageFolder for a plain folder."
            )
        return splits


def _by_case(record: Record) -> Record:
    _, label, case, *_ = record.name.lower().split("/")
    return record._replace(label=label, group=case)
