"""The networks of `fundus/segmenter`."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from histosynth.tasks.fundus.unet import UNet

DISC_SIDE = 96
_CELL, _CELLS, _DARK, _CONTRAST_GAIN, _PRIOR = 8, 5, 0.03, 10, -2.5


class VesselNetwork(nn.Module):
    """From RGB in [0, 1], black outside the field, to logits. It sees local contrast, which cameras agree on."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.unet = UNet(3, 1, widths)

    def forward(self, images: Tensor) -> Tensor:
        lit = (images.amax(1, keepdim=True) > 0).float()
        levels = (images + _DARK).log() * lit
        sums = F.avg_pool2d(F.avg_pool2d(torch.cat([levels, lit], 1), _CELL), _CELLS, 1, _CELLS // 2)
        means = F.interpolate(sums[:, :3] / sums[:, 3:].clamp(min=1e-4), scale_factor=_CELL, mode="bilinear")
        contrast = (levels - means) * lit * _CONTRAST_GAIN
        return self.unet((contrast / (1 + 0.2 * contrast.abs())).contiguous(memory_format=torch.channels_last)) + _PRIOR


class DiscNetwork(nn.Module):
    """From a whole retina in [0, 1], `DISC_SIDE` px across, to logits."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.unet = UNet(3, 1, widths)

    def forward(self, images: Tensor) -> Tensor:
        lit = (images.amax(1, keepdim=True) > 0).float()
        count = lit.sum((2, 3), keepdim=True).clamp(min=1)
        centred = (images - images.sum((2, 3), keepdim=True) / count) * lit
        spread = (centred.square().sum((2, 3), keepdim=True) / count).sqrt() + 0.02
        return self.unet((centred / spread).contiguous(memory_format=torch.channels_last)) + _PRIOR


class SegmenterNetwork(nn.ModuleDict):
    """From squares around the field of view, in [0, 1], to one plane of logits for each kind of mask."""

    def forward(self, images: Tensor) -> Tensor:
        planes = [
            network(images) if kind == "vessels" else _resized(network(for_discs(images)), images.shape[-1])
            for kind, network in self.items()
        ]
        return torch.cat(planes, dim=1)


def for_discs(images: Tensor) -> Tensor:
    """Reduce float images to the disc network's side."""
    return _resized(F.avg_pool2d(images, max(1, images.shape[-1] // DISC_SIDE)), DISC_SIDE)


def _resized(images: Tensor, side: int) -> Tensor:
    return F.interpolate(images, (side, side), mode="bilinear")
