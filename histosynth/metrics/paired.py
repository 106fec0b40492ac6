"""Scores of images against their true counterparts: per image, on RGB in [0, 1], with no border removed."""

import torch
from torch import Tensor
from torch.nn import functional as F

from data_modules.errors import UserError
from data_modules.tensors import require_rgb_bytes
from histosynth.hardware import full_precision
from histosynth.metrics.filters import gaussian_blur
from histosynth.metrics.results import Results

PAIRED_SCORES = ("psnr", "psnr_y", "ssim", "ms_ssim", "rmse", "mae")
_WINDOW, _SIGMA, _C1, _C2 = 11, 1.5, 0.01**2, 0.03**2
_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
_SMALLEST_SIDES = {"ssim": _WINDOW, "ms_ssim": _WINDOW * 2 ** (len(_SCALE_WEIGHTS) - 1)}
_LUMA = (65.481 / 255, 128.553 / 255, 24.966 / 255)  # BT.601 in studio range, as MATLAB and BasicSR compute it.
_MSE_FLOOR = 1e-10


def paired_scores(generated: Tensor, real: Tensor) -> Tensor:
    """One row per image and one column per `PAIRED_SCORES`; NaN where the images are too small for a score."""
    require_rgb_bytes(generated, real)
    if generated.shape != real.shape:
        raise UserError(f"Paired images must have one size, not {tuple(generated.shape)} and {tuple(real.shape)}.")
    with full_precision(real.device):
        x, y = (images.contiguous(memory_format=torch.channels_last).float() for images in (generated, real))
        error = (x - y).div_(255)
        mse = _mean(error.square())
        luma_mse = (error.movedim(1, -1) @ error.new_tensor(_LUMA)).square_().mean((1, 2))
        ssim, ms_ssim = _structural_similarities(x.add_(y).div_(255), error)
        return torch.stack([_psnr(mse), _psnr(luma_mse), ssim, ms_ssim, mse.sqrt(), _mean(error.abs())], dim=1)


def summarise_paired(rows: Tensor, prefix: str = "") -> Results:
    """The mean of each score that applies to every image, and the protocol."""
    left_out = {
        name: f"needs images of at least {side} px a side"
        for name, side in _SMALLEST_SIDES.items()
        if rows[:, PAIRED_SCORES.index(name)].isnan().any()
    }
    protocol = {
        "pairs": len(rows),
        "colour_space": "8-bit RGB scaled to [0, 1]; psnr_y on BT.601 studio-range luma",
        "border_removed": 0,
        "averaging": "per image, then over images; PSNR is capped at 100 dB",
        "ssim_window": f"Gaussian, {_WINDOW} px, sigma {_SIGMA}",
        "left_out": left_out,
    }
    results = Results(protocol=protocol)
    for name, values in zip(PAIRED_SCORES, rows.T.tolist(), strict=True):
        if name not in left_out:
            results.add_mean(prefix + name, values)
    return results


def _mean(maps: Tensor) -> Tensor:
    return maps.movedim(1, -1).flatten(1).mean(1)  # In memory order, the sum is vectorised and pairwise.


def _psnr(mse: Tensor) -> Tensor:
    return -10 * mse.clamp(min=_MSE_FLOOR).log10()


def _structural_similarities(total: Tensor, difference: Tensor) -> tuple[Tensor, Tensor]:
    """SSIM (Wang et al. 2004) and MS-SSIM (2003), from the images' sum and difference."""
    missing = total.new_full((len(total),), torch.nan)
    side = min(total.shape[-2:])
    if side < _SMALLEST_SIDES["ssim"]:
        return missing, missing
    luminance, structure = _ssim_maps(total, difference)
    ssim = _mean(luminance * structure)
    if side < _SMALLEST_SIDES["ms_ssim"]:
        return ssim, missing
    terms = [_mean(structure)]
    for scale in range(2, len(_SCALE_WEIGHTS) + 1):
        total, difference = F.avg_pool2d(total, 2), F.avg_pool2d(difference, 2)
        if scale < len(_SCALE_WEIGHTS):
            terms.append(_mean(_ssim_maps(total, difference)[1]))
        else:  # torchmetrics mirrors the borders for this term alone, and on so small a map that matters.
            mirrored = (F.pad(image, [_WINDOW // 2] * 4, "reflect") for image in (total, difference))
            terms.append(_mean(torch.mul(*_ssim_maps(*mirrored))))
    return ssim, (torch.stack(terms, dim=1).relu() ** total.new_tensor(_SCALE_WEIGHTS)).prod(1)


def _ssim_maps(total: Tensor, difference: Tensor) -> tuple[Tensor, Tensor]:
    """The luminance and structure terms. In sum and difference they take four blurs, not five, and cancel less."""
    centre = _mean(total).view(-1, 1, 1, 1)
    total = total - centre
    mean_total, mean_difference = _blur(total), _blur(difference).square_()
    spread_total = _blur(total.square_()).addcmul_(mean_total, mean_total, value=-1).add_(2 * _C2)
    spread_difference = _blur(difference.square()).sub_(mean_difference)
    mean_total = mean_total.add_(centre).square_().add_(2 * _C1)
    luminance = (mean_total - mean_difference).div_(mean_total.add_(mean_difference))
    return luminance, (spread_total - spread_difference).div_(spread_total.add_(spread_difference))


def _blur(images: Tensor) -> Tensor:
    return gaussian_blur(images, _WINDOW, _SIGMA)
