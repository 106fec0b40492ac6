"""`fundus/segmenter`."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F
from torch.optim import Optimizer

from data_modules.base import ImageDataModule
from data_modules.batches import Batch
from data_modules.errors import UserError, require_positive
from data_modules.fundus.base import CHANNELS, Retina
from data_modules.fundus.field import Mask, largest_region
from data_modules.fundus.masks import MASK_KINDS
from histosynth.nn.pixels import to_unit
from histosynth.nn.schedules import warm_then_root_decay
from histosynth.nn.soap import Soap
from histosynth.tasks.base import Task
from histosynth.tasks.fundus.checks import SIDE_MULTIPLE, fundus_data, size_from_data
from histosynth.tasks.fundus.overlay import overlay
from histosynth.tasks.fundus.segmenter_network import DiscNetwork, SegmenterNetwork, VesselNetwork
from histosynth.tasks.fundus.segmenter_training import disc_examples, disc_loss, vessel_examples, vessel_loss
from histosynth.tasks.step import Update

_WARMUP_STEPS, _DECAY_AFTER, _AVERAGE_POWER, _PREVIEW_SIDE, _CERTAINLY_NOT = 10, 200, 4, 384, -30.0


class Segmenter(Task):
    """One U-Net for each kind of mask in the data: vessels from windows in fine detail, the disc from the whole retina.

    Args:
        size: Filled in from `--data.resize`.
        masks: Which kinds to learn. Null takes all that the data has.
        vessel_widths: Channels of each level of the vessel network.
        disc_widths: The same for the disc network.
        window: Side of the vessel network's training windows.
        views: Windows, and views of the whole, from each photograph of a batch.
        lr: SOAP's peak rate.
    """

    kind = "fundus"
    monitor = ("dice", "max")

    def __init__(
        self,
        size: int | None = None,
        masks: list[Literal["vessels", "discs"]] | None = None,
        vessel_widths: tuple[int, ...] = (32, 48, 64, 96),
        disc_widths: tuple[int, ...] = (16, 32, 48, 64, 96),
        window: int = 128,
        views: int = 4,
        lr: float = 3e-3,
    ) -> None:
        super().__init__()
        require_positive(window=window, views=views, lr=lr)
        if window % SIDE_MULTIPLE:
            raise UserError(f"window must be a multiple of {SIDE_MULTIPLE}, not {window}.")
        self.size, self.window, self.views, self.lr = size or 768, window, views, lr
        self.masks = [kind for kind in MASK_KINDS if kind in (masks or MASK_KINDS)]
        networks = {k: VesselNetwork(vessel_widths) if k == "vessels" else DiscNetwork(disc_widths) for k in self.masks}
        self.set_generator(SegmenterNetwork(networks), _AVERAGE_POWER)

    @classmethod
    def settings_from_data(cls, data: ImageDataModule, settings: dict[str, Any]) -> dict[str, Any]:
        if not (kinds := settings.get("masks") or fundus_data(data).mask_kinds):
            raise UserError("The data has no masks to learn from. Put them in vessels/ or discs/, beside images/.")
        return {"size": size_from_data(data, settings.get("size")), "masks": kinds}

    def check_data(self, data: ImageDataModule) -> None:
        data.eval_crop = size_from_data(fundus_data(data, self.masks), self.size)
        super().check_data(data)

    def build_optimizers(self) -> dict[str, Optimizer]:
        return {"generator": Soap(self.generator.parameters(), self.lr)}

    def rate_factor(self, step: int) -> float:
        return warm_then_root_decay(step, _WARMUP_STEPS, _DECAY_AFTER)

    def prepare(self, batch: Batch) -> Batch:
        retinas = batch["image"]
        return {
            kind: vessel_examples(retinas, self.window, self.views)
            if kind == "vessels"
            else disc_examples(retinas, self.views)
            for kind in self.masks
        }

    def updates(self, step: int) -> Sequence[Update]:
        losses = {"vessels": vessel_loss, "discs": disc_loss}
        networks = dict(self.generator.named_children())
        return [Update("generator", lambda batch: {k: losses[k](networks[k], batch[k]) for k in self.masks})]

    def outputs(self, batch: Batch) -> dict[str, Tensor]:
        return {"logits": self.final_generator(to_unit(batch["image"][:, :3]))}

    def at_own_size(self, logits: Tensor, retina: Retina) -> dict[str, tuple[NDArray[np.float32], Mask]]:
        """One image's logits and mask of each kind, at the photograph's size and in its field. A disc is one piece."""
        square, results = retina.square, {}
        for kind, plane in zip(self.masks, logits.float().cpu().numpy(), strict=True):
            whole = np.where(retina.masks["field"], square.put_back(plane, _CERTAINLY_NOT), np.float32(_CERTAINLY_NOT))
            results[kind] = whole, largest_region(whole > 0) if kind == "discs" else whole > 0
        return results

    def preview(self, batch: Batch) -> dict[str, Tensor]:
        images, side = batch["image"][:, :3], min(self.size, _PREVIEW_SIDE)
        found = dict(zip(self.masks, (self.outputs(batch)["logits"] > 0).unbind(1), strict=True))
        given = {kind: batch["image"][:, CHANNELS[kind]] > 127 for kind in self.masks}
        rows = {"the model's masks": overlay(images, found), "the data's masks": overlay(images, given)}
        return {
            name: F.interpolate(row.float(), (side, side), mode="area").to(torch.uint8) for name, row in rows.items()
        }

    def protocol(self) -> dict[str, Any]:
        return {"segments": self.masks, "scored": "at each photograph's own size, inside its field of view"}
