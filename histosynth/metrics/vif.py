"""Visual information fidelity (Sheikh and Bovik 2006) of every pair of two sets, in its four-scale pixel form."""

from typing import NamedTuple

import torch
from torch import Tensor

from histosynth.hardware import full_precision
from histosynth.metrics.filters import gaussian_blur

SMALLEST_SIDE = 41
_WINDOWS, _NOISE, _EPSILON = (17, 9, 5, 3), 2.0, 1e-10


class _Scale(NamedTuple):
    levels: Tensor
    mean: Tensor
    variance: Tensor


def vif_table(queries: Tensor, references: Tensor) -> Tensor:
    """How much of each reference (columns) each query (rows) keeps. Both are stacks of grey planes, 0 to 255.

    What depends on one image is computed once. A pair then costs one blur a scale, where the definition has seven.
    """
    at_once = 16 if queries.device.type == "cpu" else 256
    with full_precision(queries.device):
        described = [_scales(query[None]) for query in queries]
        return torch.cat([_columns(described, _scales(part)) for part in references.split(at_once)], dim=1)


def _blur(images: Tensor, window: int) -> Tensor:
    return gaussian_blur(images, window, window / 5)


def _scales(planes: Tensor) -> list[_Scale]:
    """The planes are channels, so that one convolution blurs them all."""
    scales, levels = list[_Scale](), planes[None].float()
    for window in _WINDOWS:
        levels = _blur(levels, window)[..., ::2, ::2] if scales else levels
        levels = levels.contiguous(memory_format=torch.channels_last)
        mean = _blur(levels, window)
        scales.append(_Scale(levels, mean, (_blur(levels.square(), window) - mean.square()).relu_()))
    return scales


def _columns(queries: list[list[_Scale]], references: list[_Scale]) -> Tensor:
    kept = references[0].levels.new_zeros(len(queries), references[0].levels.shape[1])
    for depth, (window, reference) in enumerate(zip(_WINDOWS, references, strict=True)):
        precision = (reference.variance >= _EPSILON) / (reference.variance + _EPSILON)
        for row, query in zip(kept, (scales[depth] for scales in queries), strict=True):
            covariance = _blur(reference.levels * query.levels, window).addcmul_(reference.mean, query.mean, value=-1)
            explained = covariance.relu_().square_().mul_(precision).clamp_(max=query.variance)
            row -= explained.mul_(-1 / (query.variance + _NOISE)).add_(1).log_()[0].flatten(1).T.sum(0)
    held = torch.stack([(scale.variance / _NOISE).log1p().sum((0, 2, 3)) for scale in references]).sum(0)
    return kept / held.clamp(min=_EPSILON)
