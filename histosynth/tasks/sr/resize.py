"""The one bicubic resize: Keys' kernel with a = -0.5, antialiased, as in Pillow."""

from functools import lru_cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from histosynth.hardware import full_precision

_LARGEST_BY_MATRIX, _BICUBIC_TAPS = 256, 5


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


class BicubicBlocks(nn.Module):
    """The same as one fixed convolution, before its pixel shuffle. It repeats the edge, where `Enlarge` reweights."""

    kernel: Tensor

    def __init__(self, scale: int) -> None:
        super().__init__()
        self.register_buffer("kernel", _bicubic_kernel(scale), persistent=False)

    def forward(self, low: Tensor) -> Tensor:
        with full_precision(low.device):
            return F.conv2d(F.pad(low, [_BICUBIC_TAPS // 2] * 4, "replicate"), self.kernel)


def _bicubic_kernel(scale: int) -> Tensor:
    """What each input pixel of a neighbourhood adds to the block of output pixels under its centre."""
    impulses = torch.eye(3 * _BICUBIC_TAPS**2).view(-1, 3, _BICUBIC_TAPS, _BICUBIC_TAPS)
    centre = _BICUBIC_TAPS // 2
    responses = F.pixel_unshuffle(Enlarge(scale)(impulses), scale)[..., centre, centre]
    return responses.T.reshape(-1, 3, _BICUBIC_TAPS, _BICUBIC_TAPS).contiguous()


def _interpolate(images: Tensor, height: int, width: int) -> Tensor:
    return F.interpolate(images, (height, width), mode="bicubic", antialias=True)


@lru_cache(maxsize=64)
def _matrix(old: int, new: int) -> Tensor:
    with torch.inference_mode(False):
        return _interpolate(torch.eye(old)[None, None], new, old)[0, 0]
