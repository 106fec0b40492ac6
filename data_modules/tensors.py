"""The form in which images pass between packages: RGB uint8 tensors, channels first."""

import torch
from torch import Tensor

from data_modules.errors import UserError
from data_modules.images import Pixels


def to_tensor(images: Pixels) -> Tensor:
    """View one image or a stack as channels-first, without a copy."""
    return torch.from_numpy(images).movedim(-1, -3)


def to_pixels(images: Tensor) -> Pixels:
    """The inverse of `to_tensor`."""
    return images.movedim(-3, -1).contiguous().cpu().numpy()


def require_rgb_bytes(*batches: Tensor) -> None:
    """Refuse anything but uint8 RGB batches. The range of floats would be a guess, and a wrong guess is silent."""
    for images in batches:
        if images.dtype != torch.uint8 or images.ndim != 4 or images.shape[1] != 3:
            raise UserError(
                f"Images must be uint8 of shape (count, 3, height, width), not {images.dtype} of shape "
                f"{tuple(images.shape)}. Scale floats to 0-255, clamp and round them."
            )
