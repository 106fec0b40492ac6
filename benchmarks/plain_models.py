"""What a user would write around the same networks: fp32, PyTorch's defaults, and one image at a time."""

from pathlib import Path
from typing import Any

import torch
from torch.nn import functional as F
from torch.utils.data import DataLoader, RandomSampler
from torchvision import datasets
from torchvision.transforms import v2

from benchmarks.plain_files import DEVICE, read, write
from benchmarks.plain_scores import paired_scores
from histosynth.runs.checkpoint import Checkpoint
from histosynth.runs.folder import best_checkpoint
from histosynth.runs.settings import build
from histosynth.tasks import Task


def _task(run: Path) -> Any:
    checkpoint = Checkpoint(best_checkpoint(run))
    checkpoint.restore_weights(task := build(Task, checkpoint.config["model"]))
    return task.to(DEVICE)


def _network(run: Path) -> Any:
    return _task(run).final_generator.eval()


def train(run: Path, images: Path, steps: int, out: Path) -> None:
    """Train on `sr/fast-small`'s batches from torchvision's loader, with no validation and no log."""
    task, flips = _task(run), [v2.RandomHorizontalFlip(), v2.RandomVerticalFlip()]
    crops = datasets.ImageFolder(images, v2.Compose([v2.RandomCrop(128), *flips, v2.PILToTensor()]))
    (optimizer,) = task.build_optimizers().values()
    for step, (batch, _) in enumerate(DataLoader(crops, 8, sampler=RandomSampler(crops, num_samples=8 * steps)), 1):
        pair = task.prepare({"image": batch.to(DEVICE)})
        optimizer.zero_grad()
        F.mse_loss(task.generator(pair["low"].contiguous()), pair["high"]).backward()
        optimizer.step()
        task.average.update(task.generator, step)
    out.mkdir()
    torch.save(task.state_dict(), out / "last.pt")


@torch.no_grad()
def score(run: Path, source: Path) -> None:
    """Score a super-resolution model and bicubic with torchmetrics."""
    network = _network(run)
    for truth in map(read, sorted(source.iterdir())):
        low = F.interpolate(truth, scale_factor=0.25, mode="bicubic", antialias=True)
        for output in (network(low), F.interpolate(low, scale_factor=4, mode="bicubic")):
            paired_scores(output.clamp(0, 1), truth)


@torch.no_grad()
def convert(run: Path, source: Path, out: Path) -> None:
    """Upscale or translate a folder."""
    network = _network(run)
    for file in sorted(source.iterdir()):
        write(network(read(file)), out / f"{file.stem}.png")


@torch.no_grad()
def generate(run: Path, count: int, out: Path) -> None:
    """Draw images."""
    network = _network(run)
    for number in range(count):
        write(network(torch.randn(1, network.latent_size, device=DEVICE)) / 2 + 0.5, out / f"{number}.png")


@torch.no_grad()
def annotate(run: Path, source: Path, out: Path) -> None:
    """Write photographs and their masks, with no search for the field of view."""
    task = _task(run).eval()
    for file in sorted(source.iterdir()):
        write(image := read(file), out / "images" / f"{file.stem}.png")
        logits = task.final_generator(F.interpolate(image, (task.size, task.size), mode="area"))
        for kind, plane in zip(task.masks, F.interpolate(logits, image.shape[2:], mode="bilinear")[0], strict=True):
            write((plane > 0).float()[None, None], out / kind / f"{file.stem}.png")


def export(run: Path, out: Path) -> None:
    """Write a super-resolution network as ONNX, unchecked."""
    out.mkdir()
    axes = {0: "count", 2: "height", 3: "width"}
    example = torch.rand(2, 3, 67, 83)
    torch.onnx.export(_network(run).cpu(), (example,), out / "model.onnx", dynamic_shapes=(axes,), verbose=False)
