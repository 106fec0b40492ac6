"""Built-in H&E phantoms, for tests, smoke runs and the demo."""

from collections.abc import Sequence
from typing import Any

from data_modules.base import ImageDataModule
from data_modules.errors import require_positive
from data_modules.image_set import Record
from data_modules.images import Pixels
from data_modules.phantoms.tissue import draw_tissue
from data_modules.stores import ImageStore, MemoryStore


class TissuePhantoms(ImageDataModule):
    """Procedurally drawn H&E tissue in two classes. These are not real images.

    Args:
        count: How many to draw.
        size: Their side in pixels.
    """

    def __init__(self, count: int = 48, size: int = 192, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_positive(count=count, size=size)
        self.count, self.size = count, size

    def list_images(self) -> dict[str, list[Record]]:
        labels = ("benign", "tumour")
        return {"train": [Record(f"phantom {n:06d}", n, f"phantom {n}", labels[n % 2]) for n in range(self.count)]}

    def decode(self, record: Record) -> Pixels:
        return draw_tissue(self.size, record.source, tumour=record.label == "tumour").render()

    def open_store(self, records: Sequence[Record]) -> ImageStore:
        return MemoryStore(map(self.decode_resized, records))
