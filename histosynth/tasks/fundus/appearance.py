"""A retina's lighting and colours as a few hundred numbers, which hold no vessels, and a flat sketch made from them."""

import torch
from torch import Tensor
from torch.nn import functional as F

_GRID, _DARK = 16, 0.1
APPEARANCE_LENGTH = 3 * _GRID**2 + 6


def describe_appearance(images: Tensor, masks: Tensor, field: Tensor, poses: Tensor) -> Tensor:
    """The background's colours on a coarse grid, and how the vessels and the disc differ from it, all as logarithms.

    Right eyes are mirrored, so that all share one distribution. Everything is in [0, 1].
    """
    vessels, discs = masks.split(1, dim=1)
    levels, inside = (images + _DARK).log(), (field > 0.99).float()
    plain = inside * (1 - vessels) * (1 - discs)
    sums = F.avg_pool2d(torch.cat([levels * plain, plain], dim=1), images.shape[-1] // _GRID)
    # Cells that hold no background take their neighbours' colour, or the whole picture's.
    sums = sums + 0.05 * F.avg_pool2d(sums, 3, 1, 1) + 1e-4 * sums.mean((2, 3), keepdim=True)
    grid = sums[:, :3] / sums[:, 3:].clamp(min=1e-9)
    change = (levels - _enlarged(grid, images.shape[-1])) * inside
    tints = [
        (change * part).sum((2, 3)) / (part * weight).sum((2, 3)).clamp(min=1)
        for part, weight in ((vessels * (1 - discs), vessels), (discs * (1 - vessels), discs))
    ]
    return torch.cat([_mirrored(grid, poses).flatten(1), *tints], dim=1)


def sketch(appearance: Tensor, masks: Tensor, poses: Tensor) -> Tensor:
    """The masks in these colours, in [0, 1]."""
    grid, tints = appearance.split([APPEARANCE_LENGTH - 6, 6], dim=1)
    levels = _enlarged(_mirrored(grid.reshape(-1, 3, _GRID, _GRID), poses), masks.shape[-1])
    vessel_tint, disc_tint = tints[..., None, None].split(3, dim=1)
    return (levels + vessel_tint * masks[:, :1] + disc_tint * masks[:, 1:]).exp() - _DARK


def _mirrored(grid: Tensor, poses: Tensor) -> Tensor:
    return torch.where(poses[:, :1, None, None] > 0.5, grid.flip(3), grid)


def _enlarged(grid: Tensor, side: int) -> Tensor:
    return F.interpolate(F.interpolate(grid, scale_factor=4, mode="bicubic"), (side, side), mode="bilinear")
