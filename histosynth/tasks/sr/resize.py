"""The one bicubic resize: Keys' kernel with a = -0.5, antialiased, as in Pillow."""

from functools import lru_cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from histosynth.hardware import full_precision

_LARGEST_BY_MATRIX = 256


def resize(images: Tensor, height: int, width: int) -> Tensor:
    """Resize float images, in fp32."""
    with full_precision(images.device):
        images = images.float()
        if (
            not images.requires_grad
            and images.device.type == "cpu"
            and max(height, width, *images.shape[-2:]) <= _LARGEST_BY_MATRIX
        ):
            # On training crops two matrix products are several times faster than torch's general routine.
            return _matrix(images.shape[-2], height) @ (images.contiguous() @ _matrix(images.shape[-1], width).T)
        return _interpolate(images, height, width)


def reduce(images: Tensor, scale: int) -> Tensor:
    """The low-resolution input for images in [0, 1]: reduced, clamped and rounded to 8 bits."""
    small = resize(images, images.shape[-2] // scale, images.shape[-1] // scale)
    return small.clamp_(0, 1).mul_(255).round_().div_(255).contiguous(memory_format=torch.channels_last)


class Enlarge(nn.Module):
    """Bicubic enlargement."""

    def __init__(self, scale: int) -> None:
        super().__init__()
        self.scale = scale

    def forward(self, images: Tensor) -> Tensor:
        return resize(images, images.shape[-2] * self.scale, images.shape[-1] * self.scale)


def _interpolate(images: Tensor, height: int, width: int) -> Tensor:
    return F.interpolate(images, (height, width), mode="bicubic", antialias=True)


@lru_cache(maxsize=64)
def _matrix(old: int, new: int) -> Tensor:
    with torch.inference_mode(False):
        return _interpolate(torch.eye(old)[None, None], new, old)[0, 0]
