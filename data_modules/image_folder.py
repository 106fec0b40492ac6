"""Plain folders of images."""

from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from data_modules.base import ImageDataModule
from data_modules.errors import UserError, name_some
from data_modules.files import SCANNER_SUFFIXES, existing_folder, find_files, find_images
from data_modules.groups import group_finder
from data_modules.image_set import Record
from data_modules.layouts import refuse_known_layout
from data_modules.slides.manifest import common_scale, read_manifest

_SPLIT_FOLDERS = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}


class ImageFolder(ImageDataModule):
    """Any folder of images. Sub-folders are classes; existing train, val and test folders are kept as the split.

    Args:
        root: The folder.
        group_by: How to tell an image's patient or slide: `auto` (known naming schemes, or `<class>/<case>/`),
            `folder`, `image`, or a regular expression whose first group is the id.
    """

    def __init__(self, root: str | None = None, group_by: str = "auto", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.root, self.group_by = root, group_by

    def list_images(self) -> dict[str, list[Record]]:
        root = existing_folder(self.root, "--data.root")
        refuse_known_layout(root)
        records, tiled_scale = list_images_or_tiles(root, self.group_by)
        self.note_tiled_scale(tiled_scale)
        return records


def list_images_or_tiles(root: Path, group_by: str) -> tuple[dict[str, list[Record]], float | None]:
    """The images by split, and their microns per pixel if `histosynth tile` wrote the folder."""
    if (manifest := read_manifest(root)) is None:
        if slides := find_files(root, SCANNER_SUFFIXES):
            raise UserError(f"{root} holds slides ({name_some(slides, 2)}). Cut them first, with `histosynth tile`.")
        return list_folder(root, group_by), None
    scale, splits = common_scale(root, manifest), list_folder(root / "tiles", group_by)
    return {split: [record._replace(label=None) for record in records] for split, records in splits.items()}, scale


def list_folder(root: Path, group_by: str) -> dict[str, list[Record]]:
    """The images under `root`, by split."""
    files = {PurePosixPath(file.relative_to(root).as_posix()): file for file in find_images(root)}
    return split_files(root, files, group_finder(group_by))


def split_files(
    root: Path, files: Mapping[PurePosixPath, Path], find_group: Callable[[PurePosixPath], str | None]
) -> dict[str, list[Record]]:
    """Records by split, from the files' relative paths."""
    split_of = {name: _SPLIT_FOLDERS.get(name.parts[0].lower()) for name in files}
    if "train" in split_of.values() and (strays := [name for name, split in split_of.items() if split is None]):
        raise UserError(
            f"{root} has a train folder, but some images lie outside its train, val and test folders: "
            f"{name_some(strays)}. Move them into one of those, or out of {root}."
        )
    splits: dict[str, list[Record]] = {}
    for name, file in files.items():
        inner = PurePosixPath(*name.parts[1:]) if split_of[name] else name
        label = inner.parts[0] if len(inner.parts) > 1 else None
        splits.setdefault(split_of[name] or "train", []).append(Record(str(name), file, find_group(inner), label))
    return splits
