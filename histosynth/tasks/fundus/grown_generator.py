"""The generator of `fundus/fast`."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from data_modules.images import Pixels
from data_modules.tensors import to_tensor
from histosynth.hardware import no_autocast
from histosynth.nn.pixels import to_unit
from histosynth.tasks.fundus.anatomy import Anatomy, coordinates, disc_poses
from histosynth.tasks.fundus.appearance import APPEARANCE_LENGTH, describe_appearance, sketch
from histosynth.tasks.fundus.base import RetinaGenerator
from histosynth.tasks.fundus.gaussian import Gaussian
from histosynth.tasks.fundus.unet import UNet

_RANK, _NOISE_STRIDES, _GUIDES, _DETAIL_GAIN = 48, (1, 2, 4, 16), 10, 0.15


class GrownGenerator(RetinaGenerator):
    """Grows masks, sketches them in drawn colours, and lets a U-Net add what a photograph has beyond the sketch."""

    def __init__(self, size: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.anatomy, self.colours = Anatomy(size), Gaussian(APPEARANCE_LENGTH, _RANK, causes=3)
        self.noise_sides = [size // stride for stride in _NOISE_STRIDES]
        self.latent_parts = [Anatomy.latent_size, _RANK, *(side**2 for side in self.noise_sides)]
        self.latent_size = sum(self.latent_parts)
        self.painter = UNet(_GUIDES + len(_NOISE_STRIDES) + 2, 3, widths)

    def fit(self, retinas: Sequence[Pixels]) -> None:
        """Fit everything but the painter, in closed form."""
        self.anatomy.fit(retinas)
        described = [self._describe(to_unit(to_tensor(retina[None].copy()))) for retina in retinas]
        appearances, poses = (torch.cat(part) for part in zip(*described, strict=True))
        self.colours.fit(appearances, _unmirrored(poses))

    def guides_for(self, retinas: Tensor) -> Tensor:
        """What the painter is given to reproduce real retinas in [0, 1]."""
        with no_autocast(retinas.device):
            return _guides(*self._describe(retinas), retinas[:, 3:5], retinas[:, 5:])

    def paint_guides(self, guides: Tensor, noises: Sequence[Tensor] | None = None) -> Tensor:
        """Images in [-1, 1], from whole guides or windows of them. Without `noises`, they are drawn."""
        count, side = guides.shape[0], guides.shape[-1]
        noises = noises or [torch.randn(count, 1, side // s, side // s, device=guides.device) for s in _NOISE_STRIDES]
        planes = [noises[0], *(F.interpolate(noise, (side, side), mode="bilinear") for noise in noises[1:])]
        outline, field = guides[:, :3], guides[:, 5:6]
        inputs = torch.cat([guides, *(0.5 * plane for plane in planes), planes[-1] * guides[:, 3:5]], dim=1)
        detail = self.painter(inputs.contiguous(memory_format=torch.channels_last))
        return (outline + 1 + _DETAIL_GAIN * detail) * field - 1

    def draw_masks(self, latents: Tensor, truncation: float, tau: float | None) -> Tensor:
        with no_autocast(latents.device):
            return self.anatomy(latents[:, : Anatomy.latent_size], truncation, tau)

    def paint(self, latents: Tensor, masks: Tensor, truncation: float) -> tuple[Tensor, Tensor]:
        _, colours, *flat = latents.split(self.latent_parts, dim=1)
        with no_autocast(latents.device):
            poses = disc_poses(masks[:, 1])
            field = self.anatomy.fields(poses)
            masks = masks * (field > 0.5)
            guides = _guides(self.colours(truncation * colours, _unmirrored(poses)), poses, masks, field)
        noises = [noise.reshape(-1, 1, side, side) for noise, side in zip(flat, self.noise_sides, strict=True)]
        return self.paint_guides(guides, noises), masks

    @staticmethod
    def _describe(retinas: Tensor) -> tuple[Tensor, Tensor]:
        poses = disc_poses(retinas[:, 4])
        return describe_appearance(retinas[:, :3], retinas[:, 3:5], retinas[:, 5:], poses), poses


def _unmirrored(poses: Tensor) -> Tensor:
    return torch.cat([(poses[:, :1] - 0.5).abs(), poses[:, 1:]], dim=1)


def _guides(appearance: Tensor, poses: Tensor, masks: Tensor, field: Tensor) -> Tensor:
    """The sketch, the masks, the field, and where each pixel lies from the disc and from the likely fovea."""
    x, y, radius = poses[..., None, None].split(1, dim=1)
    across, down = (axis - centre for axis, centre in zip(coordinates(masks.shape[-1], x.device), (x, y), strict=True))
    across = across * torch.where(x > 0.5, -1, 1)
    from_disc = (across**2 + down**2).sqrt().clamp(min=1e-3)
    near_disc = (-((from_disc / (radius + 0.01)) ** 2)).exp()
    near_fovea = (-((across - 4.8 * radius) ** 2 + down**2) * 100).exp()
    places = [across / from_disc, 2 * across * down / from_disc**2 * torch.where(x > 0.5, -1, 1), near_disc, near_fovea]
    return torch.cat([2 * sketch(appearance, masks, poses) - 1, masks, field, *places], dim=1)
