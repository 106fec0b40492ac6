"""Built-in retina phantoms, for tests, smoke runs and the demo."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from data_modules.errors import UserError, require_positive
from data_modules.fundus.base import FundusData, Retina
from data_modules.fundus.masks import MASK_KINDS
from data_modules.image_set import Record
from data_modules.phantoms.retina import draw_retina
from data_modules.stores import ImageStore, MemoryStore


class RetinaPhantoms(FundusData):
    """Procedurally drawn retinas with their true masks. These are not real images.

    Args:
        count: How many to draw.
        size: Their side in pixels.
    """

    def __init__(self, count: int = 48, size: int = 256, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_positive(count=count, size=size)
        if self.root or self.masks:
            raise UserError("Phantoms have no folder. To train on one, add --data FundusFolder.")
        self.count, self.size = count, size

    def list_images(self) -> dict[str, list[Record]]:
        return {"train": [Record(f"phantom {n:06d}", n, f"phantom {n}") for n in range(self.count)]}

    @cached_property
    def mask_kinds(self) -> list[str]:
        return list(MASK_KINDS)

    def read(self, record: Record) -> Retina:
        return Retina(*draw_retina(self.size, record.source))

    def open_store(self, records: Sequence[Record]) -> ImageStore:
        return MemoryStore(map(self.decode_resized, records))
