"""What the fundus synthesis models share."""

from typing import Any

import torch
from torch import Tensor, nn

from data_modules.base import ImageDataModule
from data_modules.batches import Batch
from data_modules.fundus.masks import MASK_KINDS
from histosynth.nn.pixels import from_signed
from histosynth.tasks.fundus.checks import fundus_data, size_from_data
from histosynth.tasks.fundus.overlay import overlay
from histosynth.tasks.sampling import Sampler

USUAL_SIZE = 256


class RetinaGenerator(nn.Module):
    """Draws masks, then paints them. A sample is RGB followed by its masks, all in [-1, 1]; masks are cut at zero."""

    latent_size: int

    def draw_masks(self, latents: Tensor, truncation: float, tau: float | None) -> Tensor:
        """The vessels, and the disc if the model has one, in [0, 1]. A larger `tau` gives more vessels."""
        raise NotImplementedError

    def paint(self, latents: Tensor, masks: Tensor, truncation: float) -> tuple[Tensor, Tensor]:
        """The images in [-1, 1], and the part of the masks that they show."""
        raise NotImplementedError

    def forward(
        self,
        latents: Tensor,
        labels: None = None,
        truncation: float = 1.0,
        tau: float | None = None,
        masks: Tensor | None = None,
    ) -> Tensor:
        masks = self.draw_masks(latents, truncation, tau) if masks is None else masks
        images, masks = self.paint(latents, masks.contiguous(memory_format=torch.channels_last), truncation)
        return torch.cat([images.float(), (masks > 0.5) * 2.0 - 1], dim=1)


class RetinaSynthesis(Sampler):
    """Learns whole retinas together with their `masks`."""

    kind = "fundus"
    monitor = ("kid", "min")
    has_tau = True
    """Whether the vessels' density can be set."""

    def __init__(self, size: int | None, masks: tuple[str, ...] = MASK_KINDS) -> None:
        super().__init__(size or USUAL_SIZE)
        self.masks = masks

    @classmethod
    def settings_from_data(cls, data: ImageDataModule, settings: dict[str, Any]) -> dict[str, Any]:
        return {"size": size_from_data(data, settings.get("size"))}

    def check_data(self, data: ImageDataModule) -> None:
        data.eval_crop = size_from_data(fundus_data(data, self.masks), self.size)
        super().check_data(data)

    def preview(self, batch: Batch) -> dict[str, Tensor]:
        samples = from_signed(self.final_generator(self.sample_latents(range(4)).to(self.device)))
        masks = dict(zip(self.masks, (samples[:, 3:] > 0).unbind(1), strict=True))
        return {"samples": samples[:, :3], "their masks": overlay(samples[:, :3], masks), "real": batch["image"][:, :3]}
