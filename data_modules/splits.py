"""Train, validation and test splits that keep each patient or slide on one side."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from data_modules.cache import fingerprint
from data_modules.errors import UserError, name_some
from data_modules.image_set import ImageSet, Record

log = logging.getLogger("histosynth")
SPLITS = ("train", "val", "test")


def complete_splits(
    given: Mapping[str, Sequence[Record]], fractions: Mapping[str, float], seed: int
) -> dict[str, list[Record]]:
    """Carve each split that a domain lacks from its training records, in the order of `fractions`."""
    splits = {name: list(given.get(name, ())) for name in SPLITS}
    for name, fraction in fractions.items():
        covered = {record.domain for record in splits[name]}
        taken = {record.group for other in ("val", "test") for record in splits[other]} - {None}
        lacking = [record for record in splits["train"] if record.domain not in covered]
        if lacking:
            # Groups that another split holds are leaks, and are dropped later, unless nothing else is there.
            held = _carve([record for record in lacking if record.group not in taken] or lacking, name, fraction, seed)
            names = {record.name for record in held}
            splits["train"] = [record for record in splits["train"] if record.name not in names]
            splits[name] += held
    return splits


def _carve(records: list[Record], name: str, fraction: float, seed: int) -> list[Record]:
    domains: dict[str, set[str]] = defaultdict(set)
    for record in records:
        domains[record.domain].add(_unit(record))
    held: set[str] = set()
    for units in sorted(domains.values(), key=len):
        wanted = min(max(1, round(fraction * len(units))), len(units) - 1) - len(units & held)
        # Ordering by hash, unlike a shuffle, moves few groups when files are added.
        held.update(sorted(units - held, key=lambda unit: fingerprint([seed, name, unit]))[: max(0, wanted)])
    if any(units <= held or not units & held for units in domains.values()):
        grouped = sorted({record.group for record in records if record.group is not None})
        fix = f"patients or slides ({name_some(grouped)}). Add more, or split by image with --data.group_by image"
        raise UserError(
            f"Cannot hold out a {name} split: there are too few {fix if grouped else 'images. Give at least three'}."
        )
    return [record for record in records if _unit(record) in held]


def _unit(record: Record) -> str:
    return f"image {record.name}" if record.group is None else f"group {record.group}"


def remove_leaks(splits: dict[str, ImageSet]) -> dict[str, int]:
    """Drop from each split the copies and the patients that a later one holds. Return how many each lost."""
    dropped = {}
    for name, later in (("val", ["test"]), ("train", ["val", "test"])):
        rest, leaks = splits[name].without(np.concatenate([splits[other].identities for other in later]))
        dropped[name] = len(leaks)
        if not leaks:
            continue
        found = (
            f"{len(leaks)} {name} image(s) share their pixels, patient or slide with the {' or '.join(later)} split "
            f"({name_some(leak.name for leak in leaks)})"
        )
        if rest.domains.keys() != splits[name].domains.keys():
            raise UserError(f"{found}, which leaves none. Separate the splits, or correct --data.group_by.")
        log.warning("%s. They are left out of %s.", found, name)
        splits[name] = rest
    return dropped
