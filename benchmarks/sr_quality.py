"""PSNR over bicubic against training time: `sr/fast`, a plain five-layer network, and SRGAN."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.harness import in_fresh_process, print_curve, sample_data, score_curve
from data_modules.image_folder import ImageFolder
from histosynth.hardware import has_native_bf16, keep_freed_memory
from histosynth.metrics.paired import paired_scores
from histosynth.tasks.sr import SupervisedSR

_PLAIN_STEPS = 11_757


@contextmanager
def validated_on_test() -> Iterator[Path]:
    """`prostate-tma`, with its test images linked as the validation folder."""
    with tempfile.TemporaryDirectory() as folder:
        source, root = sample_data() / "prostate-tma", Path(folder)
        (root / "train").symlink_to(source / "train")
        (root / "val").symlink_to(source / "test")
        shutil.copytree(sample_data() / "SICAPv2/images", root / "test", copy_function=shutil.copyfile)
        (root / "test").chmod(0o755)
        yield root


def sr_quality() -> None:
    """Every curve is on the test images of `prostate-tma`."""
    with validated_on_test() as root:
        print("PSNR gain in dB against training seconds")
        print_curve("plain network", plain := in_fresh_process(partial(_plain_network, root)))
        print_curve("sr/fast-small", fast := in_fresh_process(partial(_curve, "sr/fast-small", root, 2000, 200)))
        print_curve("sr/srgan-small", in_fresh_process(partial(_curve, "sr/srgan-small", root, 1500, 500)))
    seconds, gain = plain[-1]
    if reached := [when for when, score in fast if score >= gain]:
        print(f"  sr/fast-small reaches {gain:.3f} dB {seconds / reached[0]:.2f}x sooner")


def _curve(recipe: str, root: Path, steps: int, every: int) -> list[tuple[float, float]]:
    flags = {"data.root": root, "trainer.max_steps": steps, "trainer.val_check_interval": every}
    return score_curve(recipe, flags, "psnr_gain")


class _PlainNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        hidden = [layer for inputs in (3, 48, 48, 48) for layer in (nn.Conv2d(inputs, 48, 3, padding=1), nn.ReLU())]
        last = nn.Conv2d(48, 48, 3, padding=1)
        for weight in last.parameters():
            nn.init.zeros_(weight)
        self.layers = nn.Sequential(*hidden, last, nn.PixelShuffle(4))

    def forward(self, low: Tensor) -> Tensor:
        return F.interpolate(low, scale_factor=4, mode="bicubic", antialias=True) + self.layers(low - 0.5)


def _plain_network(root: Path) -> list[tuple[float, float]]:
    """Adam at 2e-3 with cosine decay, in our precision and channels-last, on our loader: only the recipe differs."""
    keep_freed_memory()
    torch.manual_seed(0)
    data = ImageFolder(str(root), batch_size=16, crop=96, align=4)
    data.open_for_training()
    task = SupervisedSR(_PlainNetwork(), average_power=None).to(memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(task.parameters(), 2e-3, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, _PLAIN_STEPS)
    batches, curve, seconds = data.training_batches(), [], 0.0
    for step in range(1, _PLAIN_STEPS + 1):
        began = time.perf_counter()
        pair = task.prepare(batches[step])
        with torch.autocast("cpu", torch.bfloat16, enabled=has_native_bf16(torch.device("cpu"))):
            loss = F.mse_loss(task.generator(pair["low"]), pair["high"])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        seconds += time.perf_counter() - began
        if step % 4000 == 0 or step == _PLAIN_STEPS:
            with torch.no_grad():
                scored = map(task.outputs, data.val_dataloader())
                gains = [
                    paired_scores(o["generated"], o["truth"]) - paired_scores(o["bicubic"], o["truth"]) for o in scored
                ]
            curve.append((seconds, torch.cat(gains)[:, 0].mean().item()))
    return curve
