"""Annotating fundus photographs with a trained segmenter."""

import logging
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from data_modules.errors import UserError, name_some
from data_modules.files import refuse_existing
from data_modules.fundus.annotations import add_to_note
from data_modules.fundus.base import Retina
from data_modules.fundus.photographs import find_photographs
from data_modules.images import read_image
from data_modules.phantoms.retina import draw_retina
from data_modules.png import write_png
from data_modules.tensors import require_rgb_bytes, to_pixels, to_tensor
from histosynth.callbacks.sheets import picture_sheet
from histosynth.inference.files import for_each_file
from histosynth.inference.model import Model
from histosynth.inference.outputs import distinct_names
from histosynth.nn.pixels import to_unit
from histosynth.tasks.fundus import Segmenter
from histosynth.tasks.fundus.overlay import overlay

log = logging.getLogger("histosynth")
_SHEET_IMAGES, _SHEET_COLUMNS, _SHEET_SIDE = 20, 4, 384


class Annotator(Model):
    """Finds vessels, the optic disc or both, whichever the segmenter learnt."""

    task: Segmenter

    def probe(self) -> Tensor:
        return self.network(to_unit(to_tensor(draw_retina(128, seed=0)[0])[None].to(self.device))).sigmoid()

    def annotate(self, image: Tensor) -> dict[str, Tensor]:
        """The boolean masks of one uint8 RGB photograph, channels first, at its own size."""
        require_rgb_bytes(image[None])
        return {kind: torch.from_numpy(mask) for kind, mask in self._annotated(Retina.of(to_pixels(image))).items()}

    def annotate_files(self, source: str | Path, out: str | Path, overwrite: bool = False) -> list[Path]:
        """Write `images/`, a folder for each kind of mask, and a sheet of overlays. Return the images' paths.

        A second segmenter adds its masks to the same `out`.
        """
        out, kinds = Path(out), self.task.masks
        photographs = find_photographs(Path(source), out)
        names = dict(zip(photographs, distinct_names([Path(r.name) for r in photographs.values()]), strict=True))
        refuse_existing(
            [f for kind in kinds for name in names.values() if (f := out / kind / name).exists()], overwrite
        )
        shown = list(names)[:: -(-len(names) // _SHEET_IMAGES)]
        overlays: dict[Path, Tensor] = {}
        blank: list[str] = []

        def write(file: Path) -> None:
            retina, copy = Retina.of(read_image(file)), out / "images" / names[file]
            if file.resolve().is_relative_to(out.resolve()):
                pass  # The folder is annotated in place.
            elif not copy.exists():
                write_png(copy, retina.image)
            elif not np.array_equal(read_image(copy), retina.image):
                raise UserError(f"{copy} is another photograph than {file}. Choose another --out, or rename one.")
            masks = self._annotated(retina)
            for kind, mask in masks.items():
                write_png(out / kind / names[file], mask[..., None] * np.uint8(255))
                blank.extend([] if mask.any() else [f"{kind}/{names[file].as_posix()}"])
            if file in shown:
                overlays[file] = _thumbnail(retina, masks)

        patients = {names[file].as_posix(): record.group for file, record in photographs.items() if record.group}
        add_to_note(out, kinds, patients=patients)
        for_each_file(write, list(names), self.device)
        tiles = torch.stack([overlays[file] for file in shown]).split(_SHEET_COLUMNS)
        labels = [shown[at : at + _SHEET_COLUMNS] for at in range(0, len(shown), _SHEET_COLUMNS)]
        rows = {", ".join(str(names[file]) for file in row): images for row, images in zip(labels, tiles, strict=True)}
        write_png(out / f"overlay-{'-'.join(kinds)}.png", picture_sheet(rows))
        if blank:
            add_to_note(out, not_found=blank)
            log.warning(
                "Nothing was found for %s. Training leaves those out until you draw them.", name_some(sorted(blank))
            )
        return [out / "images" / name for name in names.values()]

    def _annotated(self, retina: Retina) -> dict[str, np.typing.NDArray[np.bool_]]:
        square = to_unit(to_tensor(retina.cropped(self.task.size))[None, :3].to(self.device))
        logits = self._run(lambda: self.network(square))[0]
        return {kind: mask for kind, (_, mask) in self.task.at_own_size(logits, retina).items()}


def _thumbnail(retina: Retina, masks: dict[str, np.typing.NDArray[np.bool_]]) -> Tensor:
    square = to_tensor(retina._replace(masks={**retina.masks, **masks}).cropped(2 * _SHEET_SIDE))[None]
    drawn = overlay(square[:, :3], {"vessels": square[:, 3] > 127, "discs": square[:, 4] > 127})
    return F.avg_pool2d(drawn.float(), 2)[0].to(torch.uint8)
