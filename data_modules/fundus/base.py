"""What the fundus data sets share."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from data_modules.base import ImageDataModule
from data_modules.cache import file_state
from data_modules.errors import UserError, name_some
from data_modules.files import existing_folder
from data_modules.fundus.annotations import list_parts, read_note
from data_modules.fundus.field import Mask, Square, field_of_view
from data_modules.fundus.masks import MASK_KINDS, match_masks, read_mask, read_structure
from data_modules.image_set import Record
from data_modules.images import Pixels, read_image, read_levels

log = logging.getLogger("histosynth")
CHANNELS = {"vessels": 3, "discs": 4, "field": 5}
"""Where the masks follow RGB in a batch. Each holds the covered share of a pixel, and is zero if the data lacks it."""
SECOND_OBSERVER = "second observer"


class Retina(NamedTuple):
    """A photograph at its own size, with its `field` of view and any other masks."""

    image: Pixels
    masks: Mapping[str, Mask]

    @classmethod
    def of(cls, image: Pixels) -> "Retina":
        return cls(image, {"field": field_of_view(image)})

    @property
    def square(self) -> Square:
        return Square.around(self.masks["field"])

    def cropped(self, size: int | None) -> Pixels:
        """The square around the field, black outside it, with the masks in `CHANNELS`."""
        field, square = self.masks["field"], self.square
        masks = np.dstack([self.masks.get(kind, False) & field for kind in CHANNELS]) * np.uint8(255)
        return np.dstack([square.cut(part, size or square.side) for part in (self.image * field[..., None], masks)])


class FundusData(ImageDataModule):
    """Base of the fundus data sets. Each record's source maps `image` and the kinds of mask to files.

    Args:
        root: The data set's folder.
        masks: A folder with `vessels/` or `discs/`, as `annotate` writes it, for the kinds that `root` lacks.
    """

    def __init__(self, root: str | None = None, masks: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.root, self.masks = root, masks
        self.model_labelled: list[str] = []
        self._not_found: set[Path] = set()

    def list_photographs(self, root: Path) -> dict[str, list[Record]]:
        """The records by split, with the data set's own masks."""
        raise NotImplementedError

    def list_images(self) -> Mapping[str, Sequence[Record]]:
        splits = self.list_photographs(existing_folder(self.root, "--data.root"))
        if self.masks is not None:
            folder = existing_folder(self.masks, "--data.masks")
            if not (parts := {kind: files for kind, files in list_parts(folder).items() if kind in MASK_KINDS}):
                raise UserError(f"{folder} holds no masks in vessels/ or discs/. Check --data.masks.")
            self.attach_masks([record for records in splits.values() for record in records], parts, folder)
        kept = {
            split: [r for r in part if self._not_found.isdisjoint(r.source.values())] for split, part in splits.items()
        }
        if sum(map(len, kept.values())) < sum(map(len, splits.values())):
            log.warning("Left out, because `annotate` found nothing in them: %s.", name_some(sorted(self._not_found)))
        return kept

    def attach_masks(self, records: Sequence[Record], parts: Mapping[str, Mapping[str, Path]], folder: Path) -> None:
        """Give every record its mask of each kind in `parts` that it lacks."""
        note = read_note(folder)
        blank = (folder / name for name in note["not_found"])
        self._not_found |= {file for file in blank if file.exists() and not read_levels(file).any()}
        for kind in MASK_KINDS:
            if kind in parts and (lacking := [record for record in records if kind not in record.source]):
                matched = match_masks([record.name for record in lacking], parts[kind], kind)
                for record in lacking:
                    record.source[kind] = matched[record.name]
                self.model_labelled += {kind} & {*note["model_labelled"]}

    @cached_property
    def mask_kinds(self) -> list[str]:
        """The kinds of mask that every photograph has."""
        records = [record for records in self.listing.values() for record in records]
        return [kind for kind in MASK_KINDS if all(kind in record.source for record in records)]

    def read(self, record: Record) -> Retina:
        """A record's photograph and masks at their own size."""
        files = dict(record.source)
        image = read_image(photograph := files.pop("image"))
        masks = {kind: (read_mask if kind == "field" else read_structure)(file) for kind, file in files.items()}
        for kind, mask in masks.items():
            if mask.shape != image.shape[:2]:
                raise UserError(
                    f"The mask {files[kind]} is {mask.shape[1]}x{mask.shape[0]}, but its photograph {photograph} is "
                    f"{image.shape[1]}x{image.shape[0]}. They must have one size."
                )
        return Retina(image, masks if "field" in masks else masks | {"field": field_of_view(image)})

    def decode_resized(self, record: Record) -> Pixels:
        return self.read(record).cropped(self.resize)

    def source_state(self, record: Record) -> Iterable[object]:
        return [part for kind, file in record.source.items() for part in (*file_state(file), kind)]

    def protocol(self, split: str) -> dict[str, Any]:
        origins = {kind: "model-labelled" if kind in self.model_labelled else "as given" for kind in self.mask_kinds}
        return super().protocol(split) | {"cropping": "the square around the field of view", "masks": origins}
