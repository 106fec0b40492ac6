"""Drawing retinas with their masks."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from data_modules.errors import UserError, name_some
from data_modules.files import existing_folder
from data_modules.fundus.annotations import list_parts
from data_modules.fundus.base import CHANNELS, Retina
from data_modules.fundus.folder import FundusFolder
from data_modules.fundus.masks import match_masks, read_structure
from data_modules.tensors import to_tensor
from histosynth.inference.generator import ImageGenerator
from histosynth.nn.pixels import to_unit
from histosynth.tasks.fundus import RetinaSynthesis


class RetinaDrawer(ImageGenerator):
    """Its methods also take `tau`, the vessels' density from 0.2 to 0.4, or `masks`, a folder of masks to paint.

    `stream` yields each image with its masks as further channels.
    """

    task: RetinaSynthesis

    def generate_annotated(self, count: int, **options: Any) -> dict[str, Tensor]:
        """The uint8 `images`, and the boolean masks that produced them by kind. `options` are those of `stream`."""
        samples = torch.cat([samples for samples, _ in self.stream(count, **options)])
        return {"images": samples[:, :3]} | dict(zip(self.task.masks, (samples[:, 3:] > 0).unbind(1), strict=True))

    def probe(self) -> Tensor:
        # A mask's pixel that flips with the precision is painted as it is written, so only the painting must agree.
        latents = self.task.sample_latents(range(2)).to(self.device)
        with torch.autocast(self.device.type, enabled=False):
            masks = self.network(latents)[:, 3:].clamp(min=0)
        return self.network(latents, masks=masks)[:, :3].clamp(-1, 1) / 2 + 0.5

    @property
    def _folders(self) -> dict[str, slice]:
        return {"images": slice(3)} | {kind: slice(CHANNELS[kind], CHANNELS[kind] + 1) for kind in self.task.masks}

    def _steering(  # type: ignore[override]
        self, tau: float | None = None, masks: str | Path | None = None
    ) -> Callable[[int], dict[str, Any]]:
        if tau is not None and (masks is not None or not self.task.has_tau):
            raise UserError(f"tau does not apply to {'your own masks' if masks else 'a model without the SVV layer'}.")
        if tau is not None and not 0 < tau < 0.5:
            raise UserError(f"tau must lie between 0 and 0.5, not {tau}. The useful range is 0.2 to 0.4.")
        if masks is None:
            return lambda first: {"tau": tau}
        given = self._read_masks(existing_folder(masks, "--masks"))
        return lambda first: {
            "masks": to_unit(given[torch.arange(first, first + self.task.block) % len(given)]).to(self.device)
        }

    def _read_masks(self, folder: Path) -> Tensor:
        """Cropped as in training if their photographs are there; else they must be squares around the field."""
        parts, kinds, size = list_parts(folder), self.task.masks, self.task.size
        if missing := [f"{kind}/" for kind in kinds if kind not in parts]:
            raise UserError(f"{folder} has no masks in {' or '.join(missing)}. Check --masks.")
        if "images" in parts:
            data = FundusFolder(root=str(folder))
            retinas = (data.read(record) for records in data.listing.values() for record in records)
        else:
            names = list(parts["vessels"])
            files = {kind: match_masks(names, parts[kind], kind) for kind in kinds}
            retinas = (_without_photograph({kind: files[kind][name] for kind in kinds}) for name in names)
        return to_tensor(np.stack([retina.cropped(size)[..., 3 : 3 + len(kinds)] for retina in retinas]))


def _without_photograph(files: dict[str, Path]) -> Retina:
    masks = {kind: read_structure(file) for kind, file in files.items()}
    if len({length for mask in masks.values() for length in mask.shape}) > 1:
        raise UserError(
            f"{name_some(files.values())} must be squares of one size, cropped to the field of view. "
            "Crop them, or put their photograph in images/ beside them."
        )
    shape = masks["vessels"].shape
    return Retina(np.zeros((*shape, 3), np.uint8), masks | {"field": np.ones(shape, bool)})
