"""Checks that a virtual stain keeps the tissue: nothing inverted, added, lost or drawn on glass."""

import torch
from kornia.color import rgb_to_lab
from kornia.filters import gaussian_blur2d
from torch import Tensor
from torch.nn import functional as F

from data_modules.tensors import require_rgb_bytes
from histosynth.metrics.results import Results

STAIN_COLUMNS = 13
_FLAT, _SPOT, _NO_SPOT = 2.0, 0.8, 0.1  # In L units, then in standard deviations of the image's L.
_LIMITS = {
    "inverted": 0.05,
    "added_structure": 0.15,
    "lost_structure": 0.3,
    "glass_darkening": 15,
    "glass_texture": 3,
    "lumen_texture": 3,
}
_LEAST_CORRELATION, _GLASS_DARKEST, _GLASS_TINT = 0.5, 0.78, 0.1


def glass_mask(rgb: Tensor) -> Tensor:
    """1 where images in [0, 1] are bright and nearly colourless for two pixels all round: glass and empty lumens."""
    darkest, brightest = rgb.amin(1, keepdim=True), rgb.amax(1, keepdim=True)
    tissue = (darkest < _GLASS_DARKEST) | (brightest - darkest > _GLASS_TINT)
    return 1 - F.max_pool2d(tissue.float(), 5, 1, 2)


def stain_rows(source: Tensor, stained: Tensor, half_glass: Tensor, half_glass_stained: Tensor) -> Tensor:
    """One row per image. `half_glass` is `source` with its right half blank."""
    require_rgb_bytes(source, stained, half_glass, half_glass_stained)
    before, after, glass, glass_after = (rgb_to_lab(x / 255) for x in (source, stained, half_glass, half_glass_stained))
    (x, x_spread), (y, _) = (_standardised(lab[:, :1]) for lab in (before, after))
    correlation = torch.where(x_spread > _FLAT, (x * y).mean((1, 2, 3)), torch.nan)
    spots_before, spots_after = _dark_spots(x), _dark_spots(y)
    width = source.shape[-1]
    blank = (slice(None), 0, slice(None), slice(width - width // 4, width))
    lumens, change = glass_mask(source / 255).flatten(1), (after - before)[:, 0].flatten(1)
    change = change - (change * lumens).sum(1, keepdim=True) / lumens.sum(1, keepdim=True).clamp(min=1)
    columns = [
        correlation,
        *_unmatched(spots_after, spots_before),
        *_unmatched(spots_before, spots_after),
        (glass[blank] - glass_after[blank]).mean((1, 2)),
        glass_after[blank].std((1, 2)),
        (change.square() * lumens).mean(1),
        lumens.mean(1),
    ]
    return torch.cat([torch.stack(columns, dim=1), before[:, 1:].mean((2, 3)), after[:, 1:].mean((2, 3))], dim=1)


def summarise_stain(rows: Tensor, target_chroma: list[float]) -> tuple[Results, list[str]]:
    """The scores, and the names of the checks that failed."""
    rows = rows.cpu().double()
    correlations = rows[:, 0][rows[:, 0].isfinite()]
    _, added, spots_after, lost, spots_before, darkening, texture, drawn, lumens = rows.mean(0)[:9].tolist()
    gaps = (rows[:, 9:].mean(0).view(2, 2) - torch.tensor(target_chroma)).norm(dim=1).tolist()
    scores = {
        "chroma_moved": 1 - gaps[1] / max(gaps[0], 1),
        "added_structure": added / max(spots_after, 1e-3),
        "lost_structure": lost / max(spots_before, 1e-3),
        "glass_darkening": darkening,
        "glass_texture": texture,
        "lumen_texture": (drawn / max(lumens, 1e-3)) ** 0.5,
    }
    if len(correlations):
        scores |= {
            "luminance_correlation": float(correlations.mean()),
            "inverted": float((correlations < 0).double().mean()),
        }
    failed = [name for name, limit in _LIMITS.items() if scores.get(name, 0) > limit]
    failed += ["luminance_correlation"] if scores.get("luminance_correlation", 1) < _LEAST_CORRELATION else []
    return Results(scores | {"stain_flag": float(bool(failed))}, {"failed_checks": failed}), failed


def _standardised(lightness: Tensor) -> tuple[Tensor, Tensor]:
    spread, mean = torch.std_mean(lightness, (1, 2, 3), correction=0, keepdim=True)
    return (lightness - mean) / spread.clamp(min=_FLAT), spread.flatten()


def _dark_spots(lightness: Tensor) -> Tensor:
    """How much darker each place is than its surroundings, at the scale of a nucleus."""
    fine, coarse = (gaussian_blur2d(lightness, 4 * sigma + 1, (sigma, sigma)) for sigma in (1, 6))
    return coarse - fine


def _unmatched(spots: Tensor, others: Tensor) -> list[Tensor]:
    """The share of the image that is a spot with no trace in the other image, and the share that is a spot."""
    is_spot = spots > _SPOT
    return [mask.float().mean((1, 2, 3)) for mask in (is_spot & (F.max_pool2d(others, 3, 1, 1) < _NO_SPOT), is_spot)]
