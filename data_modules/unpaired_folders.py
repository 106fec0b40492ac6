"""Two plain folders, one for each stain."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from data_modules.base import ImageDataModule
from data_modules.cache import file_state
from data_modules.errors import UserError, name_some
from data_modules.files import existing_folder
from data_modules.image_folder import list_images_or_tiles
from data_modules.image_set import NAMESAKES, Record
from data_modules.images import Pixels, read_image
from data_modules.slides.manifest import agreed_scale
from data_modules.stain_names import without_stain


class UnpairedFolders(ImageDataModule):
    """Images or tiles of two stains. A case that appears in both stays on one side of every split.

    Args:
        source: The folder of the stain to translate from.
        target: The folder of the stain to translate to.
        paired: Each source image has a registered partner of the same name in `target`. Training does not use that;
            it adds paired scores.
        group_by: How to tell an image's case, as for ImageFolder. Names of stains are ignored.
    """

    def __init__(
        self,
        source: str | None = None,
        target: str | None = None,
        paired: bool = False,
        group_by: str = "auto",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.source, self.target, self.has_partners, self.group_by = source, target, paired, group_by

    def list_images(self) -> dict[str, list[Record]]:
        splits: dict[str, list[Record]] = {}
        scales = []
        for domain, folder in (("source", self.source), ("target", self.target)):
            listed, scale = list_images_or_tiles(existing_folder(folder, f"--data.{domain}"), self.group_by)
            scales.append(scale)
            for split, records in listed.items():
                splits.setdefault(split, []).extend(
                    Record(f"{domain}/{r.name}", (r.source,), r.group and without_stain(r.group), None, domain)
                    for r in records
                )
        self.note_tiled_scale(agreed_scale(scales, "The two stains' tiles"))
        return _join_namesakes(splits, self.has_partners)

    def decode(self, record: Record) -> Pixels:
        images = [read_image(file) for file in record.source]
        if images[0].shape != images[-1].shape:
            raise UserError(f"{record.source[0]} and its partner {record.source[1]} differ in size.")
        return np.dstack(images)

    def source_state(self, record: Record) -> Iterable[object]:
        return [part for file in record.source for part in file_state(file)]


def _join_namesakes(splits: dict[str, list[Record]], paired: bool) -> dict[str, list[Record]]:
    """Images of one name in both stains may show one piece of tissue, so they form a group."""

    def key(record: Record) -> str:
        return without_stain(str(PurePosixPath(record.name).with_suffix("")).partition("/")[2])

    records = [record for part in splits.values() for record in part]
    keys = {domain: Counter(key(r) for r in records if r.domain == domain) for domain in ("source", "target")}
    partners: dict[str, tuple[Path]] = {key(record): record.source for record in records if record.domain == "target"}
    if paired and (lonely := [r.name for r in records if r.domain == "source" and keys["target"][key(r)] != 1]):
        raise UserError(
            f"--data.paired needs exactly one target image of the same name for each of: {name_some(lonely)}."
        )

    def joined(record: Record) -> Record:
        name = key(record)
        if name not in keys["source"] or name not in keys["target"]:
            return record
        extra = partners[name] if paired and record.domain == "source" else ()
        return record._replace(group=record.group or f"{NAMESAKES} {name}", source=(*record.source, *extra))

    return {split: list(map(joined, part)) for split, part in splits.items()}
