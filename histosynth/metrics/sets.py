"""FID, KID, IS, precision and recall from features. Conventions and seeds are those of torch-fidelity."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from data_modules.errors import UserError
from data_modules.subsets import shuffled_order
from histosynth.metrics.results import Results

SET_SCORES = ("fid", "kid", "is", "precision", "recall")
RELIABLE_FROM = 1000
_SEED, _KID_SUBSETS, _KID_SUBSET_SIZE, _IS_SPLITS, _NEIGHBOURS = 2020, 100, 1000, 10, 3
_LARGEST_WHOLE_KERNEL, _DISTANCES_AT_ONCE = 6000, 2**24
_JACKKNIFE_GROUPS = 8
_RANGES: dict[str, tuple[float, ...]] = {"fid": (0.0,), "precision": (0.0, 1.0), "recall": (0.0, 1.0)}


class Features(NamedTuple):
    """One row per image. `logits` has no columns if the extractor has no classifier."""

    vectors: Tensor
    logits: Tensor

    def take(self, rows: slice | Tensor) -> "Features":
        return Features(self.vectors[rows], self.logits[rows])


def set_scores(generated: Features, real: Features, suffix: str, prefix: str = "") -> Results:
    """Every set score that applies, named `prefix`, score, `suffix`."""
    counts = len(generated.vectors), len(real.vectors)
    require_enough(*counts)
    x, y = generated.vectors.double(), real.vectors.double()
    scores, left_out = {"fid": frechet_distance(x, y), "kid": kernel_distance(x, y)}, {}
    if not generated.logits.shape[1]:
        left_out["is"] = "the extractor has no classifier"
    elif counts[0] < 2 * _IS_SPLITS:
        left_out["is"] = f"needs at least {2 * _IS_SPLITS} images"
    else:
        scores["is"] = inception_score(generated.logits)
    if min(counts) > _NEIGHBOURS:
        scores |= {"precision": _share_inside(x, y), "recall": _share_inside(y, x)}
    else:
        left_out |= dict.fromkeys(("precision", "recall"), f"needs more than {_NEIGHBOURS} images in each set")
    protocol = {
        "generated_images": counts[0],
        "real_images": counts[1],
        "kid": f"{_KID_SUBSETS} subsets of {min(_KID_SUBSET_SIZE, *counts)}, cubic kernel, unscaled",
        "left_out": {name + suffix: reason for name, reason in left_out.items()},
    }
    if min(counts) < RELIABLE_FROM:
        protocol["unreliable"] = f"with fewer than {RELIABLE_FROM} images a side, FID is inflated and every score noisy"
    return Results({prefix + name + suffix: score for name, score in scores.items()}, protocol)


def add_set_intervals(results: Results, generated: Features, real: Features, suffix: str) -> None:
    """Add intervals by the grouped jackknife, over both sets. They show the noise of sampling, but not FID's bias."""
    if min(len(generated.vectors), len(real.vectors)) < _JACKKNIFE_GROUPS:
        return
    groups = [torch.from_numpy(shuffled_order(len(side.vectors)) % _JACKKNIFE_GROUPS) for side in (generated, real)]
    replicates = [
        set_scores(generated.take(groups[0] != left_out), real.take(groups[1] != left_out), suffix).scores
        for left_out in range(_JACKKNIFE_GROUPS)
    ]
    for name in replicates[0]:
        if all(name in scores for scores in replicates):
            variance = (_JACKKNIFE_GROUPS - 1) * np.var([scores[name] for scores in replicates])
            results.add_interval(
                name, float(variance**0.5), _JACKKNIFE_GROUPS - 1, *_RANGES.get(name.removesuffix(suffix), ())
            )


def with_reference(results: Results, reference: Results | None, meaning: str) -> Results:
    """Add the real-against-real scores, or say that there were too few images for them."""
    if reference is None:
        results.protocol["reference"] = "none: too few real images"
        return results
    counts = reference.protocol["generated_images"], reference.protocol["real_images"]
    results.scores |= reference.scores
    results.protocol["reference"] = f"real_*: {meaning} ({counts[0]} against {counts[1]})"
    return results


def require_enough(generated: int, real: int) -> None:
    """Refuse sets too small to have a covariance."""
    if min(generated, real) < 2:
        raise UserError(
            f"Set scores need at least 2 images a side, but there are {generated} generated and {real} real."
        )


def frechet_distance(x: Tensor, y: Tensor) -> float:
    """The Frechet distance between Gaussians fitted to the rows (Heusel et al. 2017).

    With covariances A'A and B'B, the trace of the root of their product is the sum of the singular values of AB'.
    """
    a, b = _covariance_factor(x), _covariance_factor(y)
    product = a @ b.T if len(a) <= len(b) else b @ a.T
    cross = torch.linalg.eigvalsh(product @ product.T).clamp(min=0).sqrt().sum()
    return max(0.0, float((x.mean(0) - y.mean(0)).square().sum() + a.square().sum() + b.square().sum() - 2 * cross))


def kernel_distance(x: Tensor, y: Tensor) -> float:
    """The unbiased squared MMD under a cubic kernel, averaged over subsets (Binkowski et al. 2018)."""
    size, random = min(_KID_SUBSET_SIZE, len(x), len(y)), np.random.RandomState(_SEED)
    draws = [[random.choice(len(side), size, replace=False) for side in (x, y)] for _ in range(_KID_SUBSETS)]
    rows = torch.from_numpy(np.array(draws)).to(x.device)
    if max(len(x), len(y)) > _LARGEST_WHOLE_KERNEL:
        everyone = x.new_ones(1, size)
        return float(torch.cat([_mmd(x[i], y[j], everyone, everyone, size) for i, j in rows]).mean())
    in_x, in_y = (x.new_zeros(_KID_SUBSETS, len(side)).scatter_(1, rows[:, n], 1) for n, side in enumerate((x, y)))
    return float(_mmd(x, y, in_x, in_y, size).mean())


def inception_score(logits: Tensor) -> float:
    """The exponential of the mean divergence of each prediction from the average one (Salimans et al. 2016)."""
    count = len(logits)
    log_p = logits[np.random.RandomState(_SEED).permutation(count)].double().log_softmax(1)
    parts = [log_p[n * count // _IS_SPLITS : (n + 1) * count // _IS_SPLITS] for n in range(_IS_SPLITS)]
    divergences = [(part.exp() * (part - part.logsumexp(0) + np.log(len(part)))).sum(1).mean() for part in parts]
    return float(torch.stack(divergences).exp().mean())


def _covariance_factor(rows: Tensor) -> Tensor:
    centred = (rows - rows.mean(0)) / (len(rows) - 1) ** 0.5
    return centred if len(rows) <= 1.5 * rows.shape[1] else torch.linalg.qr(centred, mode="r")[1]


def _mmd(x: Tensor, y: Tensor, in_x: Tensor, in_y: Tensor, size: int) -> Tensor:
    """One estimate for each row of the 0/1 membership matrices, from one evaluation of the kernel."""

    def total(a: Tensor, b: Tensor, in_a: Tensor, in_b: Tensor, same: bool) -> Tensor:
        kernel = (a @ b.T).div_(a.shape[1]).add_(1).pow_(3)
        return ((in_a @ (kernel.fill_diagonal_(0) if same else kernel)) * in_b).sum(1)

    within = total(x, x, in_x, in_x, same=True) + total(y, y, in_y, in_y, same=True)
    return within / (size * (size - 1)) - 2 * total(x, y, in_x, in_y, same=False) / size**2


def _share_inside(points: Tensor, centres: Tensor) -> float:
    """The share of points within some centre's distance to its third neighbour (Kynkaanniemi et al. 2019)."""
    rows = max(1, _DISTANCES_AT_ONCE // len(centres))
    radii = torch.cat([torch.cdist(part, centres).kthvalue(_NEIGHBOURS + 1)[0] for part in centres.split(rows)])
    return float(
        torch.cat([(torch.cdist(part, centres) <= radii).any(1) for part in points.split(rows)]).double().mean()
    )
