"""The fundus models' time to equal quality, and the search for the nearest training image."""

import os
import time
from functools import partial

import numpy as np
import torch
from torch import Tensor

from benchmarks.harness import in_fresh_process, print_curve, sample_data, score_curve
from data_modules.files import find_images
from data_modules.fundus.base import Retina
from data_modules.images import read_image
from data_modules.tensors import to_tensor
from histosynth.hardware import keep_freed_memory, pick_device
from histosynth.metrics.filters import grey_levels
from histosynth.metrics.vif import vif_table


def fundus_quality() -> None:
    """KID against training time, on the annotated folder that `RETINAS` names."""
    if not (root := os.environ.get("RETINAS")):
        raise SystemExit("Set RETINAS to an annotated folder; docs/fundus.md says how to make one.")
    lengths: dict[str, dict[str, object]] = {
        "fundus/vae_gan-small": {"trainer.max_steps": -1, "trainer.max_time": "00:00:31:00"}
        | {"trainer.val_check_interval": 2500},
        "fundus/fast-small": {"trainer.max_steps": 400, "trainer.val_check_interval": 100},
    }
    print("kid_dinov2 against training seconds")
    for recipe, length in lengths.items():
        print_curve(recipe, in_fresh_process(partial(score_curve, recipe, {"data.root": root, **length}, "kid_dinov2")))


def vif_search() -> None:
    """4 photographs against 128, at 256 px."""
    from torchmetrics.functional.image import visual_information_fidelity

    def library(queries: Tensor, references: Tensor) -> Tensor:
        def row(query: Tensor) -> Tensor:
            parts = references[:, None].split(16)
            return torch.cat([visual_information_fidelity(query.expand_as(x), x, reduction="none") for x in parts])

        return torch.stack([row(query) for query in queries])

    keep_freed_memory()
    files = find_images(sample_data() / "idrid/graded/images")[:132]
    squares = np.stack([Retina.of(read_image(file)).cropped(256)[..., :3] for file in files])
    queries, references = grey_levels(to_tensor(squares)).to(pick_device()).tensor_split([4])
    tables, seconds = [], []
    for search in (library, vif_table):
        search(queries[:1], references[:16])
        began = time.perf_counter()
        tables.append(search(queries, references).cpu())
        seconds.append(time.perf_counter() - began)
    same = int((tables[0].argmax(1) == tables[1].argmax(1)).sum())
    print(f"VIF search: torchmetrics {seconds[0]:.2f} s, ours {seconds[1]:.2f} s, {seconds[0] / seconds[1]:.1f}x")
    print(f"  {same} of {len(queries)} neighbours the same; values within {(tables[0] - tables[1]).abs().max():.1e}")
