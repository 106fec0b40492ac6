"""Reading masks, and finding the one that belongs to each photograph."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import numpy as np

from data_modules.errors import UserError, name_some
from data_modules.fundus.field import Mask
from data_modules.images import read_levels

MASK_KINDS = ("vessels", "discs")
_MOST_LABELS = 4


def read_mask(path: Path) -> Mask:
    """A light-on-dark mask in any format and range, such as 0/1 or 0/255."""
    levels = read_levels(path)
    if (peak := levels.max()) <= 0:
        raise UserError(f"The mask {path} is empty. Correct it, or remove it and its photograph.")
    # A few values are labels, as of disc and cup, and all count. Many come from compression or smoothing.
    return levels > (0 if len(np.unique(levels)) <= _MOST_LABELS else peak / 2)


def read_structure(path: Path) -> Mask:
    """A mask of vessels or a disc."""
    mask = read_mask(path)
    if mask.mean() > 0.5:
        raise UserError(f"The mask {path} covers {mask.mean():.0%} of its picture. Masks must be light on dark.")
    return mask


def match_masks(photographs: list[str], masks: Mapping[str, Path], kind: str) -> dict[str, Path]:
    """The mask of each photograph: the one with its stem, or its stem and a suffix. Both are named by relative path.

    Folders count only if photographs share a stem.
    """
    paths = [PurePosixPath(name.lower()) for name in photographs]
    by_stem = len({path.stem for path in paths}) == len(paths)

    def key(name: str) -> str:
        path = PurePosixPath(name.lower())
        return path.stem if by_stem else str(path.with_suffix(""))

    owners = Counter(map(key, photographs))
    found: dict[str, list[tuple[bool, Path]]] = defaultdict(list)
    for name, file in masks.items():
        text = key(name)
        ends = (end for end in range(len(text), 0, -1) if not (text[end - 1].isdigit() and text[end:][:1].isdigit()))
        if owner := next((text[:end] for end in ends if text[:end] in owners), None):
            found[owner].append((owner == text, file))
    if lonely := [name for name in photographs if key(name) not in found]:
        raise UserError(
            f"{len(lonely)} photograph(s) have no mask of their {kind}: {name_some(lonely)}. "
            "A mask's name must start with its photograph's stem. `histosynth annotate` can make masks."
        )
    matched = {}
    for name in photographs:
        candidates = [file for exact, file in found[key(name)] if exact] or [file for _, file in found[key(name)]]
        if len(candidates) > 1 or owners[key(name)] > 1:
            raise UserError(f"It is ambiguous which mask belongs to {name}: {name_some(candidates)}. Rename or remove.")
        matched[name] = candidates[0]
    return matched
