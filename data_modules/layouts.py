"""Recognising published data sets, which must not be read as plain folders."""

from pathlib import Path

from data_modules.errors import UserError
from data_modules.files import child


def find_sicap(root: Path) -> Path | None:
    """The folder that holds SICAPv2's slide table: `root`, or the one that its archive unpacks to."""
    folders = (root, child(root, "SICAPv2"))
    return next((folder for folder in folders if folder and child(folder, "wsi_labels.xlsx")), None)


def refuse_known_layout(root: Path) -> None:
    """Name the DataModule to use where a plain reading would take masks for images or lose the official split."""
    for name, find in {"SICAPv2": find_sicap}.items():
        if find(root):
            raise UserError(f"{root} holds the {name} data set. Add --data {name}, or point at a folder of images.")
