"""CIE Lab, always in fp32, and Reinhard's colour transfer."""

import torch
from kornia.color import lab_to_rgb, rgb_to_lab
from torch import Tensor

from histosynth.hardware import full_precision


def to_lab(rgb: Tensor) -> Tensor:
    """From sRGB in [0, 1]. Under bf16 the conversion would be off by several units."""
    with full_precision(rgb.device):
        return rgb_to_lab(rgb.float())


def from_lab(lab: Tensor) -> Tensor:
    """To sRGB in [0, 1], after clamping to the valid range."""
    with full_precision(lab.device):
        return lab_to_rgb(torch.cat([lab[:, :1].clamp(0, 100), lab[:, 1:].clamp(-128, 127)], dim=1).float())


def reinhard(rgb: Tensor, mean: Tensor, spread: Tensor) -> Tensor:
    """Give each image this Lab mean and standard deviation (Reinhard et al. 2001)."""
    lab = to_lab(rgb)
    own_spread, own_mean = torch.std_mean(lab, (2, 3), keepdim=True)
    return from_lab((lab - own_mean) / own_spread.clamp(min=1) * spread.view(3, 1, 1) + mean.view(3, 1, 1))
