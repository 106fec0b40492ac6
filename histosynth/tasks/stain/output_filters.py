"""The two filters at the end of xAI-CycleGAN's generator. They equal kornia's, in a fraction of its time and memory."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

_RADIUS, _SPACE_SIGMA, _COLOUR_SIGMA = 2, 1.5, 0.1


def joint_bilateral_blur(images: Tensor, guide: Tensor) -> Tensor:
    """A 5 x 5 blur that stops at the guide's edges, by L1 colour distance. Both inputs get gradients."""
    return _JointBilateral.apply(*(F.pad(x.float().contiguous(), [_RADIUS] * 4, "reflect") for x in (images, guide)))


def unsharp_mask(images: Tensor) -> Tensor:
    """Twice the images less their 5 x 5 Gaussian blur."""
    taps = torch.signal.windows.gaussian(2 * _RADIUS + 1, std=_SPACE_SIGMA, device=images.device)
    kernel = (torch.outer(taps, taps) / taps.sum() ** 2).expand(images.shape[1], 1, -1, -1)
    images = images.contiguous(memory_format=torch.channels_last)
    return 2 * images - F.conv2d(F.pad(images, [_RADIUS] * 4, "reflect"), kernel, groups=images.shape[1])


def _taps(padded: Tensor) -> Iterator[tuple[Any, float]]:
    """Each neighbour's slice of a padded image, and the log of its spatial weight. The centre is left out."""
    height, width = (length - 2 * _RADIUS for length in padded.shape[-2:])
    for y, x in itertools.product(range(2 * _RADIUS + 1), repeat=2):
        if distance := math.hypot(y - _RADIUS, x - _RADIUS):
            yield (..., slice(y, y + height), slice(x, x + width)), -0.5 * (distance / _SPACE_SIGMA) ** 2


def _weight(distance: Tensor, log_spatial: float) -> Tensor:
    # The floor keeps denormal numbers, which are very slow on a CPU, out of every later product.
    return distance.square().mul_(-0.5 / _COLOUR_SIGMA**2).clamp_(min=-30).add_(log_spatial).exp_()


class _JointBilateral(torch.autograd.Function):
    """Goes tap by tap, and recomputes the weights on the way back where autograd would store all their parts."""

    centre = (..., slice(_RADIUS, -_RADIUS), slice(_RADIUS, -_RADIUS))

    @staticmethod
    def forward(context: Any, images: Tensor, guide: Tensor) -> Tensor:
        blurred, middle = images[_JointBilateral.centre].clone(), guide[_JointBilateral.centre]
        total = torch.ones_like(blurred[:, :1])
        for tap, log_spatial in _taps(images):
            weight = _weight((guide[tap] - middle).abs_().sum(1, keepdim=True), log_spatial)
            blurred.addcmul_(images[tap], weight)
            total += weight
        context.save_for_backward(images, guide, blurred.div_(total), total)
        return blurred

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None]:
        images, guide, blurred, total = context.saved_tensors
        centre, share = _JointBilateral.centre, gradient.contiguous() / total
        to_images, to_guide = torch.zeros_like(images), torch.zeros_like(guide) if context.needs_input_grad[1] else None
        to_images[centre] = share
        for tap, log_spatial in _taps(images):
            difference = guide[tap] - guide[centre]
            distance = difference.abs().sum(1, keepdim=True)
            weight = _weight(distance, log_spatial)
            to_images[tap].addcmul_(share, weight)
            if to_guide is not None:
                to_weight = (images[tap] - blurred).mul_(share).sum(1, keepdim=True)
                push = difference.sign_().mul_(to_weight.mul_(weight).mul_(distance).mul_(-1 / _COLOUR_SIGMA**2))
                to_guide[tap] += push
                to_guide[centre] -= push
        return to_images, to_guide
