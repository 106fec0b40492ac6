"""Slides of two stains, or their tiles, as Sloboda et al. (2024) keep them."""

from typing import Any

from filelock import FileLock

from data_modules.base import ImageDataModule
from data_modules.cache import cache_root, file_state, fingerprint, make_private
from data_modules.errors import UserError, name_some
from data_modules.files import existing_folder
from data_modules.image_folder import list_images_or_tiles
from data_modules.image_set import Record
from data_modules.stain_names import stain_pattern, without_stain


class VSITiles(ImageDataModule):
    """Takes slides named like `4_HE.vsi` and `4_p63.vsi`, the output of `tile`, or `{train,test}/{he,p63}` folders.

    Slides are tiled once, into the cache: at `microns_per_pixel` if that is set, else from 1024 px to 256.
    Both stains of a case stay on one side of every split.

    Args:
        root: The folder.
        source_stain: The word in a name or path that marks the stain to translate from.
        target_stain: The same for the stain to translate to.
        group_by: How to tell a tile's slide, as for ImageFolder.
    """

    def __init__(
        self,
        root: str | None = None,
        source_stain: str = "HE",
        target_stain: str = "p63",
        group_by: str = "auto",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.root, self.group_by = root, group_by
        self.stains = {"source": source_stain, "target": target_stain}

    def list_images(self) -> dict[str, list[Record]]:
        from data_modules.slides.tiling import slides_in, tile

        root = existing_folder(self.root, "--data.root")
        if slides := slides_in(root):
            if self.resize:
                raise UserError("To scale slides, set --data.microns_per_pixel, not --data.resize.")
            self._domains([str(slide.relative_to(root)) for slide in slides])
            root = cache_root() / "tiles" / fingerprint([self.microns_per_pixel, *map(file_state, slides)])
            make_private(root.parent)
            with FileLock(root.with_suffix(".lock")):
                tile(slides, root, microns_per_pixel=self.microns_per_pixel)
        splits, scale = list_images_or_tiles(root, self.group_by)
        self.note_tiled_scale(scale)
        domains = self._domains([record.name for records in splits.values() for record in records])
        patterns = [stain_pattern(stain) for stain in self.stains.values()]
        return {
            split: [
                Record(r.name, r.source, r.group and without_stain(r.group, *patterns), None, domains[r.name])
                for r in records
            ]
            for split, records in splits.items()
        }

    def _domains(self, names: list[str]) -> dict[str, str]:
        patterns = {domain: stain_pattern(stain) for domain, stain in self.stains.items()}
        found = {name: [domain for domain, pattern in patterns.items() if pattern.search(name)] for name in names}
        unclear = [name for name, domains in found.items() if len(domains) != 1]
        if unclear or len({domains[0] for domains in found.values()}) < 2:
            raise UserError(
                f"Each name under {self.root} must hold exactly one of {' and '.join(self.stains.values())}, "
                f"and both must occur; see {name_some(unclear or names, 3)}. "
                "Set --data.source_stain and --data.target_stain, or "
                "use --data UnpairedFolders --data.source DIR --data.target DIR."
            )
        return {name: domains[0] for name, domains in found.items()}
