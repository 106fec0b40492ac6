"""Batches from JPEG folders and from PCam, against torchvision's data sets."""

import itertools
import tempfile
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, RandomSampler

from benchmarks.harness import compare_rates, peak_megabytes, sample_data

_BATCH, _SIDE = 16, 256


def folder_batches() -> None:
    """Random 256 px crops with flips, as floats, from 750 px JPEGs."""
    variants = {
        "torchvision ImageFolder, 2 workers": partial(_torchvision, 2),
        "torchvision ImageFolder, no workers": partial(_torchvision, 0),
        "ImageFolder, cached, no workers": partial(_ours),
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


def pcam_batches() -> None:
    """Shuffled batches from a generated contiguous file of 32,768 patches, as floats."""
    import h5py

    with tempfile.TemporaryDirectory() as root:
        folder, random = Path(root, "pcam"), np.random.default_rng(0)
        folder.mkdir()
        for split, count in (("train", 32_768), ("valid", 8), ("test", 8)):
            for key, values in (("x", (256, (count, 96, 96, 3))), ("y", (2, (count, 1, 1, 1)))):
                with h5py.File(folder / f"camelyonpatch_level_2_split_{split}_{key}.h5", "w") as file:
                    file[key] = random.integers(values[0], size=values[1], dtype=np.uint8)
        variants = {
            "torchvision PCAM, no workers": partial(_torchvision_pcam, root),
            "PCam, no workers": partial(_our_pcam, root, "none"),
            "the same with flips and turns": partial(_our_pcam, root, "turns"),
        }
        compare_rates("PCam batches", "images/s", variants)


def _torchvision_pcam(root: str) -> float:
    from torchvision import datasets, transforms

    return images_per_second(DataLoader(datasets.PCAM(root, transform=transforms.ToTensor()), 64, shuffle=True), 40, 64)


def _our_pcam(root: str, symmetry: str) -> float:
    from data_modules.pcam import PCam
    from histosynth.hardware import keep_freed_memory
    from histosynth.nn.pixels import to_unit

    keep_freed_memory()
    before, data = peak_megabytes(), PCam(root, batch_size=64, symmetry=symmetry)
    data.open_for_training()
    rate = images_per_second((to_unit(batch["image"]) for batch in data.train_dataloader()), 1000, 64)
    print(f"  (reading the 906 MB file twice over raised peak memory by {peak_megabytes() - before:.0f} MB)")
    return rate
