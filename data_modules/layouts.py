"""Recognising published data sets, which must not be read as plain folders."""

from pathlib import Path

from data_modules.errors import UserError
from data_modules.files import child

PCAM_PREFIX = "camelyonpatch_level_2_split_"


def find_sicap(root: Path) -> Path | None:
    """The folder that holds SICAPv2's slide table: `root`, or the one that its archive unpacks to."""
    folders = (root, child(root, "SICAPv2"))
    return next((folder for folder in folders if folder and folder.is_dir() and child(folder, "wsi_labels.xlsx")), None)


def find_pcam(root: Path) -> Path | None:
    """The folder that holds PCam's HDF5 files: `root`, or the sub-folder that torchvision or the authors use."""
    folders = (folder for folder in (root, child(root, "pcam"), child(root, "pcamv1")) if folder and folder.is_dir())
    return next((f for f in folders if any(e.name.lower().startswith(PCAM_PREFIX) for e in f.iterdir())), None)


def find_drive(root: Path) -> Path | None:
    """The folder that holds DRIVE's `training/1st_manual`: `root`, or the one that its archive unpacks to."""
    folders = (folder for folder in (root, child(root, "DRIVE")) if folder and folder.is_dir())
    return next((f for f in folders if (t := child(f, "training")) and t.is_dir() and child(t, "1st_manual")), None)


def find_chase(root: Path) -> Path | None:
    """`root`, if CHASE_DB1's masks lie directly in it."""
    return root if any(entry.stem.lower().endswith("_1stho") for entry in root.iterdir()) else None


def refuse_known_layout(root: Path) -> None:
    """Name the DataModule to use where a plain reading would take masks for images or lose the official split."""
    for name, find in {"SICAPv2": find_sicap, "PCam": find_pcam, "DRIVE": find_drive, "CHASE_DB1": find_chase}.items():
        if find(root):
            raise UserError(f"{root} holds the {name} data set. Add --data {name}, or point at a folder of images.")
