"""Scorers that reduce each generated image to a row of numbers, and compare those with real images' rows."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from data_modules.batches import Batch, centre_crop
from data_modules.image_set import ImageSet
from data_modules.images import Pixels
from data_modules.parallel import progress
from data_modules.subsets import shuffled_order
from histosynth.callbacks.options import ScoreOptions
from histosynth.callbacks.scoring import Scorer
from histosynth.metrics.rows import ImageRows
from histosynth.tasks.sampling import Sampler


class Route(NamedTuple):
    """Which output to score, the domain whose images it is made from, and the domain that it should resemble."""

    output: str = "generated"
    source: str = "image"
    real: str = "image"


class ImageScorer(Scorer):
    """Gathers `describe` of the generated images: a task's samples if it draws any, else its outputs on the split.

    Args:
        describe: Maps uint8 images to `columns` numbers each.
    """

    def __init__(self, options: ScoreOptions, describe: Callable[[Tensor], Tensor], columns: int, route: Route) -> None:
        super().__init__()
        self.options, self.describe, self.columns, self.route = options, describe, columns, route

    @property
    def most(self) -> int:
        return self.options.samples if self.split == "test" else self.options.val_samples

    def start(self) -> None:
        count = self.most if isinstance(self.task, Sampler) else len(self.images(self.split, self.route.source))
        self._rows = ImageRows(count, self.columns).to(self.task.device)
        self._wanted = torch.from_numpy(np.argsort(shuffled_order(count)) < self.most).to(self.task.device)

    def update(self, batch: Batch, outputs: dict[str, Tensor]) -> None:
        if self.route.output in outputs and (wanted := self._wanted[batch["position"]]).any():
            self._rows.update(batch["position"][wanted], self.describe(outputs[self.route.output][wanted]))

    def generated_rows(self) -> Tensor:
        """Every rank must call this, once."""
        task, trainer = self.task, self.task.trainer
        if isinstance(task, Sampler):
            blocks = torch.arange(self.most).split(task.block)[trainer.global_rank :: trainer.world_size]
            for numbers in progress(blocks, "Scoring samples", leave=False, disable=not trainer.is_global_zero):
                self._rows.update(numbers.to(task.device), self.describe(task.sample(numbers.tolist())[:, :3]))
        return self._rows.gather()

    def subset(self, split: str, skip: int = 0, count: int | None = None) -> ImageSet:
        """A seeded subset of a split's real images."""
        images = self.images(split, self.route.real)
        chosen = shuffled_order(len(images))[skip : skip + (count or self.most)]
        return images.select(np.sort(chosen).tolist())

    def pixels(self, images: ImageSet) -> Iterator[Pixels]:
        return (centre_crop(images[at], self.data.eval_crop) for at in range(len(images)))
