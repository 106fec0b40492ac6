"""Choosing some of many images, the same way every time."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from data_modules.cache import fingerprint
from data_modules.image_set import Record


def seeded_subset(records: Sequence[Record], limit: int | None, seed: int, balance: bool = False) -> list[Record]:
    """Keep at most `limit` records of each domain, in their order. To `balance`, the classes take turns."""
    if limit is None:
        return list(records)
    queues: dict[str, list[tuple[int, int, int]]] = defaultdict(list)
    turns: Counter[tuple[str, str | None]] = Counter()
    for place, at in enumerate(sorted(range(len(records)), key=lambda at: fingerprint([seed, records[at].name]))):
        kind = records[at].domain, records[at].label if balance else None
        turns[kind] += 1
        queues[records[at].domain].append((turns[kind], place, at))
    return [records[at] for at in sorted(at for queue in queues.values() for *_, at in sorted(queue)[:limit])]


def shuffled_order(count: int) -> NDArray[np.int64]:
    """The one fixed permutation that scores take their subsets from."""
    return np.random.default_rng(0).permutation(count)


def evenly_spread(count: int, most: int) -> list[int]:
    """At most `most` positions among `count`, the first and the last included."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()
