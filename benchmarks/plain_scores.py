"""FID, KID and IS of two folders, against three torchmetrics objects on the same network."""

import os
import shutil
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

import histosynth
from benchmarks.harness import compare_rates, sample_data
from data_modules.files import find_images
from data_modules.images import read_image
from data_modules.tensors import to_tensor

_EXTRACTOR, _IMAGES = "inception_v3.tv_in1k", 150


def set_scores() -> None:
    """Both sides read the files and load the network, in fp32. Ours also gives precision, recall and references."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for side, split in (("real", "train"), ("generated", "valid")):
            (root / side).mkdir()
            for number, file in enumerate(find_images(sample_data() / "pcam" / split)[:_IMAGES]):
                shutil.copyfile(file, root / side / f"{number}.jpg")
        variants = {
            "three torchmetrics objects": partial(_torchmetrics, root),
            "evaluate": partial(_ours, root, cached=False),
            "evaluate, real features cached": partial(_ours, root, cached=True),
        }
        compare_rates(f"FID, KID and IS, {_IMAGES} images a side", "images/s", variants)


def _ours(root: Path, cached: bool) -> float:
    import timm  # noqa: F401  # Imports are timed on neither side.

    os.environ["HISTOSYNTH_CACHE"], evaluate = str(root / "cache"), histosynth.evaluate
    if not cached:
        shutil.rmtree(root / "cache", ignore_errors=True)
    began = time.perf_counter()
    evaluate(root / "real", root / "generated", extractor=_EXTRACTOR)
    return _IMAGES / (time.perf_counter() - began)


class _Network(nn.Module):
    def __init__(self, model: Any, logits: bool) -> None:
        super().__init__()
        self.model, self.logits, self.num_features = model, logits, 2048

    def forward(self, images: Tensor) -> Tensor:
        maps = self.model.forward_features(F.interpolate(images / 127.5 - 1, 299, mode="bilinear"))
        return self.model.forward_head(maps, pre_logits=not self.logits)


@torch.no_grad()
def _torchmetrics(root: Path) -> float:
    import timm
    from torchmetrics.image import FrechetInceptionDistance, InceptionScore, KernelInceptionDistance

    began, model = time.perf_counter(), timm.create_model(_EXTRACTOR, pretrained=True).eval()
    fid = FrechetInceptionDistance(_Network(model, logits=False))
    kid = KernelInceptionDistance(_Network(model, logits=False), subset_size=_IMAGES)
    inception = InceptionScore(_Network(model, logits=True))
    for side in ("real", "generated"):
        images = torch.stack([to_tensor(read_image(file)).contiguous() for file in find_images(root / side)])
        for batch in images.split(32):
            fid.update(batch, real=side == "real")
            kid.update(batch, real=side == "real")
            if side == "generated":
                inception.update(batch)
    for metric in (fid, kid, inception):
        metric.compute()
    return _IMAGES / (time.perf_counter() - began)
