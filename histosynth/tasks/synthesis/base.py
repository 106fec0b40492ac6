"""What the tissue synthesis models share."""

from collections import Counter
from typing import Any

import torch
from torch import Tensor

from data_modules.base import ImageDataModule
from data_modules.batches import Batch
from data_modules.errors import UserError, name_some
from histosynth.nn.pixels import to_signed
from histosynth.tasks.sampling import Sampler

SMALLEST_SIZE, LARGEST_SIZE = 16, 512


class Synthesis(Sampler):
    """Learns square patches of one size. From larger images it takes random crops, and scores the middle."""

    kind = "synthesis"

    def __init__(self, size: int, conditional: bool, class_counts: dict[str, int] | None) -> None:
        if not SMALLEST_SIZE <= size <= LARGEST_SIZE:
            raise UserError(f"size must lie between {SMALLEST_SIZE} and {LARGEST_SIZE}, not {size}.")
        super().__init__(size, class_counts if conditional else None)

    @classmethod
    def settings_from_data(cls, data: ImageDataModule, settings: dict[str, Any]) -> dict[str, Any]:
        if not settings.get("conditional"):
            return {}
        records = data.splits["train"].records
        if unlabelled := [record.name for record in records if record.label is None]:
            raise UserError(
                f"A conditional model needs a class folder for every image, unlike {name_some(unlabelled, 3)}."
            )
        if len(counts := Counter(record.label for record in records)) < 2:
            raise UserError(
                f"A conditional model needs two or more classes, but all training images are {records[0].label}."
            )
        return {"class_counts": dict(counts)}

    def check_data(self, data: ImageDataModule) -> None:
        if {data.crop, data.eval_crop} - {None, self.size}:
            raise UserError("In synthesis the crops follow --model.size. Set that, and --data.resize to scale images.")
        data.crop = data.eval_crop = self.size
        data.classes = self.classes
        for split in data.splits:
            data.require_side(self.size, f"--model.size {self.size}", split)
        super().check_data(data)

    def prepare(self, batch: Batch) -> Batch:
        return {"real": to_signed(batch["image"][:, :3])} | ({"label": batch["label"]} if self.classes else {})

    def draw(self, batch: Batch) -> Tensor:
        """As many fakes as the batch has images, with the same labels."""
        latents = torch.randn(len(batch["real"]), self.latent_size, device=batch["real"].device)
        return self.generator(latents, batch.get("label"), 1.0)

    def protocol(self) -> dict[str, Any]:
        return {"samples": "8-bit, seed 0, no truncation", "size": self.size}
