"""Between 8-bit images and the ranges that networks work in."""

import torch
from torch import Tensor


def to_unit(images: Tensor) -> Tensor:
    """From uint8 to [0, 1]."""
    return images.float().mul_(1 / 255)  # Dividing takes twice as long.


def from_unit(images: Tensor) -> Tensor:
    """From [0, 1] to uint8, clamped and rounded. A bare cast would wrap around."""
    return images.float().mul(255).round_().clamp_(0, 255).to(torch.uint8)


def to_signed(images: Tensor) -> Tensor:
    """From uint8 to [-1, 1]."""
    return images.float().mul_(2 / 255).sub_(1)


def from_signed(images: Tensor) -> Tensor:
    """From [-1, 1] to uint8, clamped and rounded."""
    return from_unit(images.float().add(1).div_(2))
