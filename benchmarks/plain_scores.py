"""Scoring folders with torchmetrics and torch-fidelity, in fp32. Nothing of ours is imported."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchmetrics import image as set_metrics
from torchmetrics.functional import image, regression

from benchmarks.plain_files import DEVICE, read


def paired_scores(x: Tensor, y: Tensor) -> list[float]:
    """PSNR, SSIM, MS-SSIM, RMSE and MAE."""
    x, y = x.contiguous(), y.contiguous()
    similarities: list[Any] = [
        image.peak_signal_noise_ratio,
        image.structural_similarity_index_measure,
        image.multiscale_structural_similarity_index_measure,
    ]
    errors = regression.mean_squared_error(x, y, squared=False), regression.mean_absolute_error(x, y)
    return [float(value) for value in (*(score(x, y, data_range=1.0) for score in similarities), *errors)]


def score_pairs(real: Path, generated: Path) -> None:
    """The paired scores of two folders."""
    for pair in zip(sorted(generated.iterdir()), sorted(real.iterdir()), strict=True):
        paired_scores(*map(read, pair))


def _inception(name: str) -> Any:
    import timm

    return timm.create_model(name, pretrained=True).eval().requires_grad_(False)


def _features_and_logits(model: Any, images: Tensor) -> tuple[Tensor, Tensor]:
    maps = model.forward_features(F.interpolate(images / 127.5 - 1, 299, mode="bilinear"))
    return model.forward_head(maps, pre_logits=True), model.forward_head(maps)


class _OneOutput(nn.Module):
    def __init__(self, model: Any, logits: bool) -> None:
        super().__init__()
        self.model, self.logits, self.num_features = model, logits, 2048

    def forward(self, images: Tensor) -> Tensor:
        return _features_and_logits(self.model, images)[self.logits]


def torchmetrics_sets(extractor: str, real: Path, generated: Path) -> None:
    """FID, KID and IS from three objects on one network."""
    model, files = _inception(extractor), {side: sorted(side.iterdir()) for side in (real, generated)}
    fid = set_metrics.FrechetInceptionDistance(_OneOutput(model, logits=False)).to(DEVICE)
    kid = set_metrics.KernelInceptionDistance(_OneOutput(model, logits=False), subset_size=len(files[real])).to(DEVICE)
    inception = set_metrics.InceptionScore(_OneOutput(model, logits=True)).to(DEVICE)
    for side in files:
        for batch in torch.cat([(255 * read(file)).round().byte() for file in files[side]]).contiguous().split(32):
            fid.update(batch, real=side == real)
            kid.update(batch, real=side == real)
            if side == generated:
                inception.update(batch)
    for metric in (fid, kid, inception):
        metric.compute()


def fidelity_sets(extractor: str, real: Path, generated: Path) -> None:
    """The same from torch-fidelity, with its cache off."""
    import torch_fidelity

    class Extractor(torch_fidelity.FeatureExtractorBase):
        def __init__(self, name: str, features_list: list[str], **options: Any) -> None:
            super().__init__(name, features_list)
            self.model = _inception(extractor)

        @staticmethod
        def get_provided_features_list() -> tuple[str, str]:
            return "pooled", "logits"

        @staticmethod
        def get_default_feature_layer_for_metric(metric: str) -> str:
            return "logits" if metric == "isc" else "pooled"

        def forward(self, images: Tensor) -> tuple[Tensor, ...]:
            outputs = dict(zip(("pooled", "logits"), _features_and_logits(self.model, images), strict=True))
            return tuple(outputs[name] for name in self.features_list)

    torch_fidelity.register_feature_extractor("timm", Extractor)
    options = {"kid_subset_size": len(list(real.iterdir())), "cuda": DEVICE == "cuda", "cache": False, "verbose": False}
    torch_fidelity.calculate_metrics(
        input1=str(generated), input2=str(real), fid=True, kid=True, isc=True, feature_extractor="timm", **options
    )
