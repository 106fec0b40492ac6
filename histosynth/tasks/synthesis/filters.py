"""Fixed filters: the [1, 3, 3, 1] blur, resampling with it, and the Haar transform."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F


def _kernel(like: Tensor) -> Tensor:
    taps = 3 - 2 * (torch.arange(4, device=like.device, dtype=like.dtype) - 1.5).abs().floor()  # 1, 3, 3, 1
    return (torch.outer(taps, taps) / 64).expand(like.shape[1], 1, 4, 4)


class _Blur(torch.autograd.Function):
    """Its gradient is a blur too. Saying so spares R1 the second derivative of a grouped convolution, a slow loop."""

    @staticmethod
    def forward(context: Any, maps: Tensor, padding: int) -> Tensor:
        context.padding = padding
        return F.conv2d(maps, _kernel(maps), padding=padding, groups=maps.shape[1])

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _Blur.apply(gradient, 3 - context.padding), None


def blur(maps: Tensor, padding: int) -> Tensor:
    """Filter each channel, after padding with zeros."""
    return _Blur.apply(maps, padding)


def blurred_halving(images: Tensor) -> Tensor:
    """Reduce by 2."""
    return blur(images, 1)[..., ::2, ::2]


def blurred_doubling(images: Tensor) -> Tensor:
    """Enlarge by 2."""
    return F.conv_transpose2d(images, 4 * _kernel(images), stride=2, padding=1, groups=images.shape[1])


def haar(images: Tensor) -> Tensor:
    """The orthonormal transform: four bands of each channel, at half the size."""
    a, b, c, d = (images[..., row::2, column::2] for row in (0, 1) for column in (0, 1))
    bands = torch.cat([a + b + c + d, a + b - c - d, a - b + c - d, a - b - c + d], dim=1) / 2
    return bands.contiguous(memory_format=torch.channels_last)
