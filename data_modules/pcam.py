"""PatchCamelyon (Veeling et al. 2018, CC0), from its HDF5 files."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data_modules.base import ImageDataModule
from data_modules.cache import file_state
from data_modules.downloads import download
from data_modules.errors import UserError
from data_modules.files import child, existing_folder
from data_modules.hdf5 import RawStore, open_dataset, raw_images
from data_modules.image_set import Record
from data_modules.images import Pixels
from data_modules.layouts import PCAM_PREFIX, find_pcam
from data_modules.sheets import read_columns
from data_modules.stores import ImageStore

URL = "https://zenodo.org/records/2546921/files"
# Of the .gz files. The data set's README has those of valid and test swapped; these are torchvision's and Zenodo's.
MD5 = {
    "train_x": "1571f514728f59376b705fc836ff4b63",
    "train_y": "35c2d7259d906cfc8143347bb8e05be7",
    "valid_x": "d5b63470df7cfa627aeec8b9dc0c066e",
    "valid_y": "2b85f58b927af9964a4c15b8f7e8f179",
    "test_x": "d8c2d60d490dbd479f8199bdfa0cf6ec",
    "test_y": "60a7035772fbdb7f34eb86d4420cf66a",
}
_CLASSES = ("normal", "tumor")


class PCam(ImageDataModule):
    """PatchCamelyon's 96 px lymph-node patches, gzipped or not. A missing valid or test split is carved from train.

    Args:
        root: The folder of the files, or one that holds it as `pcam/` or `pcamv1/`.
        download: Fetch missing files (7.7 GB) from Zenodo, and check them.
    """

    def __init__(self, root: str | None = None, download: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.root, self.download = root, download

    def list_images(self) -> dict[str, list[Record]]:
        if self.download and self.root:
            Path(self.root).mkdir(parents=True, exist_ok=True)
        root = existing_folder(self.root, "--data.root")
        folder = find_pcam(root) or root
        for part, md5 in MD5.items() if self.download else ():
            if not _find(folder, part):
                name = f"{PCAM_PREFIX}{part}.h5.gz"
                download(f"{URL}/{name}", folder / name, f"md5:{md5}", f"You can place the file in {folder} by hand.")
        if not _find(folder, "train_x") and not _find(folder, "test_x"):
            raise UserError(
                f"{root} holds no {PCAM_PREFIX}train_x.h5 or .h5.gz. Add --data.download true, "
                "or for a folder of images --data ImageFolder."
            )
        return {
            split: _read_split(folder, name) for split, name in (("train", "train"), ("val", "valid"), ("test", "test"))
        }

    def decode(self, record: Record) -> Pixels:
        array, row = record.source
        size = int(np.prod(array.shape))
        return np.fromfile(array.path, np.uint8, size, offset=array.offset + row * size).reshape(array.shape)

    def source_state(self, record: Record) -> Iterable[object]:
        return *file_state(record.source[0].path), record.source[1]

    def open_store(self, records: Sequence[Record]) -> ImageStore:
        return super().open_store(records) if self.resize else RawStore([record.source for record in records])


def _find(folder: Path, part: str) -> Path | None:
    return child(folder, f"{PCAM_PREFIX}{part}.h5") or child(folder, f"{PCAM_PREFIX}{part}.h5.gz")


def _read_split(folder: Path, split: str) -> list[Record]:
    image_file, label_file = _find(folder, f"{split}_x"), _find(folder, f"{split}_y")
    if not image_file and not label_file:
        return []
    if not image_file or not label_file:
        missing = f"{PCAM_PREFIX}{split}_{'y' if image_file else 'x'}.h5"
        raise UserError(f"{folder} has {(image_file or label_file or folder).name} but no {missing}.")
    images = raw_images(image_file, "x")
    with open_dataset(label_file, "y") as dataset:
        labels = dataset[...].ravel()
    if len(labels) != images.length:
        raise UserError(f"{label_file} has {len(labels):,} labels, but {image_file.name} has {images.length:,} images.")
    if not np.isin(labels, (0, 1)).all():
        raise UserError(f"{label_file} holds labels other than 0 and 1.")
    slides = _read_slides(child(folder, f"{PCAM_PREFIX}{split}_meta.csv"), len(labels))
    rows = enumerate(zip(labels.astype(int).tolist(), slides, strict=True))
    return [Record(f"{split}/{row:06d}", (images, row), slide, _CLASSES[label]) for row, (label, slide) in rows]


def _read_slides(path: Path | None, count: int) -> Sequence[str | None]:
    """Each patch's slide, if the optional table is there."""
    if path is None:
        return [None] * count
    slides = [slide.lower() for (slide,) in read_columns(path, ["wsi"])]
    if len(slides) != count:
        raise UserError(f"{path} has {len(slides):,} rows for {count:,} images. Restore or remove it.")
    return slides
