"""A split's images, with what is known about each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from data_modules.images import Pixels
from data_modules.stores import ImageStore, set_fingerprint

NAMESAKES = "namesakes"
"""Starts a group that joins files of one name, which says nothing of their patient."""


class Record(NamedTuple):
    """One image of a data set, before it is decoded.

    Attributes:
        name: Unique, and the same wherever the data set is kept: usually the relative path.
        source: What the DataModule decodes: usually the file.
        group: The patient or slide, if known. A group stays on one side of every split.
        label: The class name, if any.
        domain: The image's key in a batch. Each domain is shuffled on its own.
    """

    name: str
    source: Any
    group: str | None = None
    label: str | None = None
    domain: str = "image"


@dataclass(frozen=True)
class ImageSet:
    """Records and their rows in a store."""

    records: Sequence[Record]
    rows: NDArray[np.int64]
    store: ImageStore

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, position: int) -> Pixels:
        return self.store[self.rows.item(position)]

    def select(self, positions: Iterable[int]) -> "ImageSet":
        chosen = list(positions)
        return ImageSet([self.records[position] for position in chosen], self.rows[chosen], self.store)

    @cached_property
    def domains(self) -> dict[str, "ImageSet"]:
        return {
            domain: self.select(at for at, record in enumerate(self.records) if record.domain == domain)
            for domain in sorted({record.domain for record in self.records})
        }

    @property
    def shapes(self) -> NDArray[np.int64]:
        return self.store.index["shape"][self.rows]

    @property
    def digests(self) -> NDArray[np.uint64]:
        return self.store.index["digest"][self.rows]

    @cached_property
    def identities(self) -> NDArray[np.uint64]:
        """Two hashes per image: of its pixels, and of its group (of its pixels again, if it has none)."""
        groups = [
            digest if record.group is None else xxhash.xxh3_64_intdigest(record.group.encode(errors="replace"))
            for record, digest in zip(self.records, self.digests.tolist(), strict=True)
        ]
        return np.stack([self.digests, np.array(groups, np.uint64)], axis=1)

    def without(self, identities: NDArray[np.uint64]) -> tuple["ImageSet", list[Record]]:
        """Set aside the images that share their pixels or their group with `identities`: the rest, and those."""
        shared = np.isin(self.identities, identities).any(axis=1)
        return self.select(np.flatnonzero(~shared).tolist()), [
            self.records[at] for at in np.flatnonzero(shared).tolist()
        ]

    def fingerprint(self) -> str:
        return set_fingerprint(self.digests)
