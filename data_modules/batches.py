"""Batches as pure functions of their position, so that resuming and distributing need no loader state."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Dataset

from data_modules.augment import Augmenter, orient
from data_modules.image_set import ImageSet
from data_modules.images import Pixels
from data_modules.tensors import to_tensor

Batch: TypeAlias = dict[str, Tensor]
"""Each domain's images (uint8, channels first), `label` if there are classes, and for scoring their `position`."""

_SCORING_BATCH_PIXELS = 2**20
_SHUFFLE, _AUGMENT = range(2)


def centre_crop(image: Pixels, side: int | None) -> Pixels:
    """The middle square, no larger than the image; all of it if `side` is None."""
    if side is None:
        return image
    top, left = (max(0, (length - side) // 2) for length in image.shape[:2])
    return image[top : top + side, left : left + side]


def class_indices(images: ImageSet, classes: Sequence[str]) -> Tensor | None:
    """Each image's position in `classes`, or -1 if it is not there."""
    position: dict[str | None, int] = {name: index for index, name in enumerate(classes)}
    return torch.tensor([position.get(record.label, -1) for record in images.records]) if classes else None


class TrainingBatches(Dataset[Batch]):
    """One rank's batch for any step. The ranks share out an endless sequence of shuffled epochs."""

    def __init__(
        self,
        images: ImageSet,
        *,
        size: int,
        seed: int,
        rank: int = 0,
        world_size: int = 1,
        crop: int | None = None,
        align: int = 1,
        orientations: int = 1,
        augmenter: Augmenter | None = None,
        classes: Sequence[str] = (),
    ) -> None:
        self.domains: Mapping[str, ImageSet] = images.domains
        self.size, self.seed, self.rank, self.world_size = size, seed, rank, world_size
        self.crop, self.align, self.orientations, self.augmenter = crop, align, orientations, augmenter
        self._labels = class_indices(images, classes)
        self._shuffles: dict[int, tuple[int, NDArray[np.int64]]] = {}

    def __getitem__(self, step: int) -> Batch:
        batch = {}
        for stream, (domain, images) in enumerate(self.domains.items()):
            positions = self._positions(stream, len(images), step)
            random = np.random.default_rng([self.seed, _AUGMENT, stream, self.rank, step])
            batch[domain] = to_tensor(self._cut(images.store.take(images.rows[positions]), random))
        if self._labels is not None:
            batch["label"] = self._labels[torch.from_numpy(positions)]
        return batch

    def __iter__(self) -> Iterator[Batch]:
        return map(self.__getitem__, itertools.count())

    def _positions(self, stream: int, count: int, step: int) -> NDArray[np.int64]:
        first = (step * self.world_size + self.rank) * self.size
        epochs = range(first // count, (first + self.size - 1) // count + 1)
        return np.concatenate(
            [self._shuffle(stream, count, e)[max(0, first - e * count) : first + self.size - e * count] for e in epochs]
        )

    def _shuffle(self, stream: int, count: int, epoch: int) -> NDArray[np.int64]:
        if self._shuffles.get(stream, (None,))[0] != epoch:
            order = np.random.default_rng([self.seed, _SHUFFLE, stream, epoch]).permutation(count)
            self._shuffles[stream] = epoch, order
        return self._shuffles[stream][1]

    def _cut(self, images: list[Pixels] | Pixels, random: np.random.Generator) -> Pixels:
        height, width = (self.crop, self.crop) if self.crop else images[0].shape[:2]
        orientations = self.orientations if height == width else min(self.orientations, 4)
        if isinstance(images, np.ndarray) and images.shape[1:3] == (height, width):
            if orientations == 1 and not self.augmenter:
                return images
            crops = images  # Turned in place.
        else:
            crops = np.empty((len(images), height, width, images[0].shape[2]), np.uint8)
        draws = random.integers(2**31, size=(len(images), 4)).tolist()
        for image, crop, (y, x, orientation, seed) in zip(images, crops, draws, strict=True):
            if image.shape != crop.shape:
                top = y % ((image.shape[0] - height) // self.align + 1) * self.align
                left = x % ((image.shape[1] - width) // self.align + 1) * self.align
                image = image[top : top + height, left : left + width]
            orient(image, orientation % orientations, crop)
            if self.augmenter:
                crop[...] = self.augmenter(crop, seed)
        return crops


class ScoringBatches(Dataset[Batch]):
    """One rank's share of a split: every image exactly once, in batches that do not depend on the number of ranks.

    A batch holds one domain, and `position` counts within it. A rank with no share gets one empty batch, so that it
    still reaches the point where scores are gathered.
    """

    def __init__(
        self,
        images: ImageSet,
        *,
        size: int,
        rank: int = 0,
        world_size: int = 1,
        crop: int | None = None,
        classes: Sequence[str] = (),
    ) -> None:
        self.domains, self.crop = images.domains, crop
        self._labels = class_indices(images, classes)
        batches: list[tuple[str, list[int]]] = []
        for domain, members in self.domains.items():
            shapes = np.minimum(members.shapes[:, :2], crop or np.iinfo(np.int64).max).tolist()
            by_shape = sorted(range(len(members)), key=shapes.__getitem__)
            for (height, width), alike in itertools.groupby(by_shape, shapes.__getitem__):
                positions, most = list(alike), max(1, min(size, _SCORING_BATCH_PIXELS // (height * width)))
                batches += [(domain, positions[at : at + most]) for at in range(0, len(positions), most)]
        self._batches = batches[rank::world_size]

    def __len__(self) -> int:
        return max(1, len(self._batches))

    def __getitem__(self, index: int) -> Batch:
        if not self._batches and index == 0:
            return {}
        domain, positions = self._batches[index]
        images = np.stack([centre_crop(self.domains[domain][at], self.crop) for at in positions])
        batch = {domain: to_tensor(images), "position": torch.tensor(positions)}
        if self._labels is not None:
            batch["label"] = self._labels[positions]
        return batch
