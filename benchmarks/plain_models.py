"""What a user would write without histosynth's inference code: one image at a time, in fp32, with Pillow."""

from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torchvision.transforms.v2.functional import pil_to_tensor, to_pil_image

from histosynth.hardware import pick_device
from histosynth.runs.checkpoint import Checkpoint
from histosynth.runs.folder import best_checkpoint
from histosynth.runs.settings import build
from histosynth.tasks import Task


def _network(run: Path) -> Any:
    checkpoint = Checkpoint(best_checkpoint(run))
    checkpoint.restore_weights(task := build(Task, checkpoint.config["model"]))
    return task.final_generator.eval().to(pick_device())


def _read(file: Path) -> Tensor:
    return pil_to_tensor(Image.open(file).convert("RGB"))[None].to(pick_device()) / 255


def _write(image: Tensor, file: Path) -> None:
    file.parent.mkdir(exist_ok=True)
    to_pil_image((255 * image[0].clamp(0, 1)).round().byte().cpu()).save(file)


@torch.no_grad()
def convert(run: Path, source: Path, out: Path) -> None:
    """Upscale or translate a folder."""
    network = _network(run)
    for file in sorted(source.iterdir()):
        _write(network(_read(file)), out / f"{file.stem}.png")


@torch.no_grad()
def generate(run: Path, count: int, out: Path) -> None:
    """Draw images."""
    network = _network(run)
    for number in range(count):
        _write(network(torch.randn(1, network.latent_size, device=pick_device())) / 2 + 0.5, out / f"{number}.png")


def score_pairs(real: Path, generated: Path) -> list[float]:
    """The sums of torchmetrics' PSNR, SSIM, MS-SSIM, RMSE and MAE."""
    from torchmetrics.functional import image, regression

    similarities = (
        image.peak_signal_noise_ratio,
        image.structural_similarity_index_measure,
        image.multiscale_structural_similarity_index_measure,
    )
    rows = []
    for pair in zip(sorted(generated.iterdir()), sorted(real.iterdir()), strict=True):
        x, y = (_read(file).contiguous() for file in pair)
        errors = regression.mean_squared_error(x, y, squared=False), regression.mean_absolute_error(x, y)
        rows.append([*(score(x, y, data_range=1.0) for score in similarities), *errors])  # type: ignore[operator]
    return torch.tensor(rows).sum(0).tolist()
