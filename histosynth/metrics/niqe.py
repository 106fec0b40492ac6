"""NIQE (Mittal, Soundararajan and Bovik 2013): how far an image's local statistics lie from those of photographs."""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from data_modules.tensors import require_rgb_bytes
from histosynth.hardware import full_precision

BLOCK = 96
_LUMA = (65.481, 128.553, 24.966)
_NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1))


class Pristine(NamedTuple):
    """The mean (36) and covariance (36 x 36) of the statistics of undistorted photographs."""

    mean: Tensor
    covariance: Tensor


def niqe(images: Tensor, pristine: Pristine) -> Tensor:
    """One score per image, or NaN where it has fewer than two whole blocks that are not flat."""
    require_rgb_bytes(images)
    height, width = (length // BLOCK * BLOCK for length in images.shape[-2:])
    if height * width < 2 * BLOCK**2:
        return torch.full((len(images),), torch.nan)
    with full_precision(images.device):
        pixels = images[..., :height, :width].movedim(1, -1).double()
        luma = (pixels @ pixels.new_tensor(_LUMA) / 255 + 16).round()[:, None]
        statistics = torch.cat([_block_statistics(luma, BLOCK), _block_statistics(_halve(luma), BLOCK // 2)], dim=2)
        return torch.stack([_distance(blocks, pristine) for blocks in statistics.cpu()]).float()


def _distance(blocks: Tensor, pristine: Pristine) -> Tensor:
    whole = blocks[~blocks.isnan().any(1)]
    if len(whole) < 2:
        return blocks.new_tensor(torch.nan)
    offset = pristine.mean - blocks.nanmean(0)
    return (offset @ torch.linalg.pinv((pristine.covariance + whole.T.cov()) / 2, hermitian=True) @ offset).sqrt()


def _halve(luma: Tensor) -> Tensor:
    """MATLAB's antialiased bicubic reduction, which mirrors the borders."""
    for axis in (2, 3):
        luma = torch.cat([luma.narrow(axis, 0, 4).flip(axis), luma, luma.narrow(axis, -4, 4).flip(axis)], axis)
    return F.interpolate(luma, scale_factor=0.5, mode="bicubic", antialias=True)[..., 2:-2, 2:-2]


def _blur(planes: Tensor) -> Tensor:
    taps = torch.signal.windows.gaussian(7, std=7 / 6, dtype=planes.dtype, device=planes.device)
    planes = F.pad(planes, [3] * 4, "replicate")
    for axis in (2, 3):
        shifted = planes.unfold(axis, planes.shape[axis] - 6, 1).movedim(axis, 0).movedim(-1, axis + 1)
        planes = sum(tap * plane for tap, plane in zip(taps / taps.sum(), shifted, strict=True))  # type: ignore[assignment]
    return planes


def _block_statistics(luma: Tensor, side: int) -> Tensor:
    """Images x blocks x 18."""
    mean = _blur(luma)
    centred = luma - mean
    centred[centred.abs() < 1e-9] = 0  # On flat ground the sign of a rounding error must not count.
    normalised = centred / ((_blur(luma.square()) - mean.square()).abs().sqrt() + 1)
    blocks = normalised[:, 0].unfold(1, side, side).unfold(2, side, side).flatten(1, 2)
    shape, _, left, right = _fit_asymmetric_gaussian(blocks)
    columns = [shape, (left + right) / 2]
    for shift in _NEIGHBOURS:
        columns += _fit_asymmetric_gaussian(blocks * blocks.roll(shift, (2, 3)))
    return torch.stack(columns, dim=2)


@cache
def _shape_grid() -> tuple[Tensor, Tensor]:
    shapes = torch.arange(200, 10001, dtype=torch.float64) / 1000
    return shapes, (2 * (2 / shapes).lgamma() - (1 / shapes).lgamma() - (3 / shapes).lgamma()).exp()


def _fit_asymmetric_gaussian(blocks: Tensor) -> list[Tensor]:
    """Shape, mean, left scale and right scale of each block, by matching moments."""
    values = blocks.flatten(2)
    squares = values.square()
    left, right = (((squares * side).sum(2) / side.sum(2)).sqrt() for side in (values < 0, values > 0))
    skew = left / right
    ratio = values.abs().mean(2).square() / squares.mean(2) * (skew**3 + 1) * (skew + 1) / (skew**2 + 1).square()
    shapes, ratios = (grid.to(values.device) for grid in _shape_grid())
    shape = shapes[torch.bucketize(ratio.nan_to_num(0), (ratios[1:] + ratios[:-1]) / 2)]
    spread = (((1 / shape).lgamma() - (3 / shape).lgamma()) / 2).exp()
    left, right = left * spread, right * spread
    return [shape, (right - left) * ((2 / shape).lgamma() - (1 / shape).lgamma()).exp(), left, right]
