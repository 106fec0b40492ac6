"""`sr/sparse`: coupled dictionaries (Yang et al. 2010). Luminance runs from 0 to 255 here."""

import math
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from data_modules.errors import UserError, require_positive
from data_modules.parallel import progress
from histosynth.hardware import full_precision
from histosynth.tasks.sr.fitted import FittedSR
from histosynth.tasks.sr.luma import luminance, random_patches, random_places
from histosynth.tasks.sr.resize import Enlarge, reduce, resize

_SIDE, _STRIDE, _FLAT, _GAIN, _BACK_PROJECTIONS = 5, 2, 10, 1.2, 20
_TRAINING_PENALTY, _CODING_PENALTY, _PRACTICAL_REACH = 0.15, 0.2, 16


def sparse_codes(vectors: Tensor, atoms: Tensor, penalty: float, iterations: int) -> Tensor:
    """For each row, minimise half the squared error plus `penalty` times the code's L1 norm, by FISTA."""
    step = 1 / float(torch.linalg.matrix_norm(atoms, 2).square().clamp(min=1e-6))
    chunks = []
    for part in vectors.split(max(1, (2**16 if vectors.device.type == "cpu" else 2**26) // len(atoms))):  # In cache.
        codes, ahead, speed = part.new_zeros(len(part), len(atoms)), part.new_zeros(len(part), len(atoms)), 1.0
        for _ in range(iterations):
            errors = torch.addmm(part, ahead, atoms, alpha=-1)
            earlier, codes = codes, F.softshrink(ahead.addmm_(errors, atoms.T, alpha=step), penalty * step)
            before, speed = speed, (1 + math.sqrt(1 + 4 * speed**2)) / 2
            ahead = earlier.lerp_(codes, 1 + (before - 1) / speed)
        chunks.append(codes)
    return torch.cat(chunks)


class SparseCoder(nn.Module):
    """Codes the derivatives of the bicubic enlargement on one dictionary, and rebuilds its patches from the other."""

    low_atoms: Tensor
    high_atoms: Tensor

    def __init__(self, atoms: int, rounds: int, iterations: int, scale: int) -> None:
        super().__init__()
        self.rounds, self.iterations, self.scale, self.enlarge = rounds, iterations, scale, Enlarge(scale)
        self.smallest_crop = 8 * scale + 2 * _SIDE
        self.register_buffer("low_atoms", torch.zeros(atoms, 4 * _SIDE**2))
        self.register_buffer("high_atoms", torch.zeros(atoms, _SIDE**2))

    def examples(self, high: Tensor) -> tuple[Tensor, Tensor]:
        places = random_places(high, 4 * self.scale + _SIDE // 2)
        inputs = random_patches(_derivatives(255 * luminance(self.enlarge(reduce(high, self.scale)))), _SIDE, places)
        targets = random_patches(255 * luminance(high), _SIDE, places)
        kept = targets.var(1) > _FLAT
        return inputs[kept], (targets - targets.mean(1, keepdim=True))[kept]

    def fit(self, inputs: Tensor, targets: Tensor) -> None:
        if len(inputs) < len(self.low_atoms):
            raise UserError(f"Only {len(inputs)} patches have any detail. Lower --model.atoms, or give more patches.")
        pairs = F.normalize(torch.cat([F.normalize(part) * part.shape[1] ** 0.5 for part in (targets, inputs)], dim=1))
        atoms = pairs[torch.randperm(len(pairs), device=pairs.device)[: len(self.low_atoms)]]
        for _ in progress(range(self.rounds), "Learning the dictionary", unit="round", leave=False):
            codes = sparse_codes(pairs, atoms, _TRAINING_PENALTY, self.iterations)
            gram, pulls = codes.T @ codes, codes.T @ pairs
            for at in range(len(atoms)):  # Each atom's best value given the others, within the unit ball.
                moved = atoms[at] + (pulls[at] - gram[at] @ atoms) / gram[at, at].clamp(min=1e-9)
                atoms[at] = moved / moved.norm().clamp(min=1)
        self.high_atoms.copy_(atoms[:, : _SIDE**2])
        self.low_atoms.copy_(F.normalize(atoms[:, _SIDE**2 :]))

    def forward(self, low: Tensor) -> Tensor:
        with full_precision(low.device):
            enlarged = self.enlarge(low)
            smooth, small = 255 * luminance(enlarged), 255 * luminance(low)
            sharp = torch.cat([self._rebuilt(plane) for plane in smooth.split(1)])
            taps = torch.signal.windows.gaussian(_SIDE, std=0.5**0.5, device=low.device)
            blur = (taps[:, None] * taps / taps.sum() ** 2)[None, None]
            for _ in range(_BACK_PROJECTIONS):
                missed = self.enlarge(small - resize(sharp, *small.shape[2:]))
                sharp = sharp + F.conv2d(F.pad(missed, [_SIDE // 2] * 4, "replicate"), blur)
            return enlarged + (sharp - smooth) / 255

    def _rebuilt(self, smooth: Tensor) -> Tensor:
        if min(smooth.shape[2:]) < _SIDE:
            return smooth
        inputs, patches = (F.unfold(maps, _SIDE, stride=_STRIDE)[0].T for maps in (_derivatives(smooth), smooth))
        inputs, means = inputs / inputs.norm(dim=1, keepdim=True).clamp(min=1), patches.mean(1, keepdim=True)
        parts = (sparse_codes(part, self.low_atoms, _CODING_PENALTY, self.iterations) for part in inputs.split(2**15))
        details = F.normalize(torch.cat([codes @ self.high_atoms for codes in parts]))
        patches = details * _GAIN * (patches - means).norm(dim=1, keepdim=True) + means
        total, count = (
            F.fold(x.T[None], smooth.shape[2:], _SIDE, stride=_STRIDE) for x in (patches, torch.ones_like(patches))
        )
        return torch.where(count > 0, total / count, smooth)


def _derivatives(planes: Tensor) -> Tensor:
    filters = planes.new_zeros(4, 1, _SIDE, _SIDE)
    for order, taps in enumerate(((0, -1, 0, 1, 0), (1, 0, -2, 0, 1))):
        filters[2 * order, 0, 2] = filters[2 * order + 1, 0, :, 2] = planes.new_tensor(taps)
    return F.conv2d(F.pad(planes, [2] * 4, "replicate"), filters)


class SparseCoding(FittedSR):
    """Sparse codes on a learnt dictionary, then back-projection.

    Args:
        patches: How many to learn the dictionary from.
        atoms: Its size.
        rounds: Of alternating between the codes and the dictionary.
        iterations: Of FISTA, for each code.
        scale: The factor.
    """

    def __init__(
        self, patches: int = 100_000, atoms: int = 512, rounds: int = 40, iterations: int = 50, scale: int = 4
    ) -> None:
        super().__init__(patches)
        require_positive(atoms=atoms, rounds=rounds, iterations=iterations, scale=scale)
        self.set_generator(SparseCoder(atoms, rounds, iterations, scale))

    @cached_property
    def reach(self) -> int:
        """Back-projection spreads without bound, but beyond this by less than a grey level."""
        return _PRACTICAL_REACH
