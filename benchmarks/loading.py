"""Augmented batches from a JPEG folder, against torchvision's ImageFolder."""

import itertools
import time
from collections.abc import Iterable
from functools import partial
from typing import Any

import torch
from torch.utils.data import DataLoader, RandomSampler

from benchmarks.harness import compare_rates, sample_data

_BATCH, _SIDE = 16, 256


def folder_batches() -> None:
    """Random 256 px crops with flips, as floats, from 750 px JPEGs."""
    variants = {
        "torchvision ImageFolder, 2 workers": partial(_torchvision, 2),
        "torchvision ImageFolder, no workers": partial(_torchvision, 0),
        "ImageFolder, cached, no workers": _ours,
    }
    compare_rates("Augmented 256 px batches", "images/s", variants)


def images_per_second(batches: Iterable[Any], count: int, size: int) -> float:
    """The rate over `count` batches of `size`, after the first few."""
    stream = iter(batches)
    list(itertools.islice(stream, 4))
    began = time.perf_counter()
    return sum(size for _ in itertools.islice(stream, count)) / (time.perf_counter() - began)


def _torchvision(workers: int) -> float:
    from torchvision import datasets
    from torchvision.transforms import v2

    steps = [v2.RandomCrop(_SIDE), v2.RandomHorizontalFlip(), v2.RandomVerticalFlip(), v2.PILToTensor()]
    transform = v2.Compose([*steps, v2.ToDtype(torch.float32, scale=True)])
    images = datasets.ImageFolder(sample_data() / "prostate-tma", transform)
    loader = DataLoader(images, _BATCH, sampler=RandomSampler(images, num_samples=10**5), num_workers=workers)
    return images_per_second(loader, 60, _BATCH)


def _ours() -> float:
    from data_modules.image_folder import ImageFolder
    from histosynth.hardware import keep_freed_memory
    from histosynth.nn.pixels import to_unit

    keep_freed_memory()
    data = ImageFolder(str(sample_data() / "prostate-tma"), batch_size=_BATCH, crop=_SIDE)
    data.open_for_training()
    return images_per_second((to_unit(batch["image"]) for batch in data.train_dataloader()), 1000, _BATCH)
