"""Features of real images, extracted once and cached."""

from collections.abc import Callable, Iterable, Sequence
from typing import BinaryIO, TypeVar

import numpy as np
import torch
from torch import Tensor

from data_modules.cache import cached_file
from data_modules.images import Pixels
from data_modules.parallel import progress
from data_modules.stores import describe, set_fingerprint
from data_modules.tensors import to_tensor
from histosynth.metrics.sets import Features
from histosynth.nn.extractors import Extractor

Item = TypeVar("Item")
_BATCH_PIXELS, _BATCH_IMAGES = 2**22, 64
_FORMAT = 2


def in_batches(images: Iterable[Pixels], device: torch.device) -> Iterable[Tensor]:
    """Stack runs of images of one size."""
    batch: list[Pixels] = []
    for image in images:
        if batch and (
            image.shape != batch[0].shape or len(batch) >= min(_BATCH_IMAGES, _BATCH_PIXELS / image[..., 0].size)
        ):
            yield to_tensor(np.stack(batch))[:, :3].to(device)
            batch = []
        batch.append(image)
    if batch:
        yield to_tensor(np.stack(batch))[:, :3].to(device)


def map_images(
    function: Callable[[Tensor], Tensor], images: Iterable[Pixels], count: int, device: torch.device, label: str
) -> Tensor:
    """One row of `function` for each image, with progress."""
    shown = progress(images, label, total=count, unit="image", leave=False)
    return torch.cat([function(batch) for batch in in_batches(shown, device)])


def split_columns(extractor: Extractor, table: Tensor) -> Features:
    """Tell an extractor's features from its logits."""
    return Features(table[:, : extractor.width], table[:, extractor.width :])


def cached_features(
    extractor: Extractor,
    read: Callable[[], Iterable[Pixels]],
    state: Sequence[object],
    slot: Iterable[object],
    device: torch.device,
) -> tuple[Features, str]:
    """The features and the fingerprint of what `read` yields. `state` has an entry per image, and changes with it."""
    digests = []

    def noted(image: Pixels) -> Pixels:
        digests.append(describe(image)[1])
        return image

    def build(file: BinaryIO) -> None:
        table = map_images(extractor, map(noted, read()), len(state), device, "Real features")
        np.savez(file, table=table.cpu().numpy(), fingerprint=set_fingerprint(digests))

    identity = list(extractor.protocol.values())
    with np.load(cached_file("features", [*identity, *slot], [_FORMAT, *identity, *state], build)) as stored:
        return split_columns(extractor, torch.from_numpy(stored["table"]).to(device)), str(stored["fingerprint"])
