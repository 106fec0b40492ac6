"""A step inside `fit`, against the same networks and losses in a plain fp32 loop, and against its own bare step."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from unittest import mock

import torch

from benchmarks.harness import alternate, default_precision, fit_metrics, in_each_precision, peak_megabytes, sample_data
from benchmarks.tables import write_rows
from data_modules.base import ImageDataModule
from histosynth.hardware import pick_device
from histosynth.runs.settings import as_words, build, parse
from histosynth.runs.training import build_task
from histosynth.tasks import Task

_WARM_UP = 1  # It holds any lazy penalty, which is therefore not timed.
_HEADER = ["Recipe", "Plain fp32, images/s", "`fit` in fp32", "`fit` by default", "Over its bare step", "Peak MB"]
_OFFLINE = {"extractor": "random", "scores.niqe": False}


class _Timing(NamedTuple):
    images_per_second: float
    overhead: float
    peak: float


class _Setting(NamedTuple):
    """`baseline_setup` runs in the plain loop's process first. `data.root` is inside the sample data."""

    recipe: str
    steps: int
    flags: dict[str, Any]
    baseline_setup: Callable[[], None] | None = None


def _use_kornia_filters() -> None:
    from kornia import filters

    from histosynth.tasks.stain import output_filters

    vars(output_filters).update(
        joint_bilateral_blur=lambda images, guide: filters.joint_bilateral_blur(images, guide, 5, 0.1, (1.5, 1.5)),
        unsharp_mask=lambda images: filters.unsharp_mask(images, 5, (1.5, 1.5)),
    )


_STAINS = {"data": "StainPhantoms", "data.size": 256, **_OFFLINE}
_RETINAS = {"data": "RetinaPhantoms", **_OFFLINE}
SETTINGS = {
    "srgan": _Setting("sr/srgan", 3, {"data": "TissuePhantoms", "model.pretrain_steps": 0}),
    "hybrid": _Setting(
        "synthesis/hybrid", 2, {"data": "TissuePhantoms", "data.batch_size": 4, "model.size": 64, **_OFFLINE}
    ),
    "xai": _Setting("stain/xai_cyclegan", 2, _STAINS, _use_kornia_filters),
    "vae_gan": _Setting("fundus/vae_gan", 3, {"data.batch_size": 4, "model.schedule": "alternate", **_RETINAS}),
    "fast_sr": _Setting("sr/fast-small", 300, {"data.root": "prostate-tma"}),
    "fast_synthesis": _Setting("synthesis/fast-small", 100, {"data.root": "pcam", **_OFFLINE}),
    "fast_stain": _Setting("stain/fast-small", 100, _STAINS),
    "fast_fundus": _Setting("fundus/fast-small", 100, _RETINAS),
}


def time_step(name: str) -> None:
    """The medians of `ROUNDS` rounds, in which each variant has a fresh process."""
    recipe, steps, flags, setup = SETTINGS[name]
    flags = flags | ({"data.root": sample_data() / flags["data.root"]} if "data.root" in flags else {})
    variants = {"plain": partial(_plain_loop, recipe, flags, steps, setup)}
    variants |= {
        precision: partial(_fit, recipe, chosen, steps) for precision, chosen in in_each_precision(flags).items()
    }
    medians = {variant: _median(timings) for variant, timings in alternate(variants).items()}
    plain, fp32, ours = medians["plain"], medians["fp32"], medians[default := default_precision()]
    ratios = [f"{timing.images_per_second / plain.images_per_second:.2f}x" for timing in (fp32, ours)]
    cells = [f"{plain.images_per_second:.3g}", ratios[0], f"{ratios[1]} in {default}", f"{ours.overhead:.1%}"]
    write_rows("steps", _HEADER, [[f"`{recipe}`", *cells, f"{plain.peak:,.0f} / {ours.peak:,.0f}"]])


def _median(timings: list[_Timing]) -> _Timing:
    return _Timing(*map(statistics.median, zip(*timings, strict=True)))


def _now() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def _fit(recipe: str, flags: dict[str, Any], steps: int) -> _Timing:
    """The bare step is the time inside `training_step`. The rest is loading, logging, callbacks and Lightning."""
    spans, training_step = [], Task.training_step

    def timed(task: Task, batch: dict[str, torch.Tensor], batch_idx: int) -> Any:
        began, losses = _now(), training_step(task, batch, batch_idx)
        spans.append((began, _now(), len(next(iter(batch.values())))))
        return losses

    with mock.patch.object(Task, "training_step", timed):
        fit_metrics(recipe, {**flags, "trainer.max_steps": _WARM_UP + steps, "trainer.limit_val_batches": 0})
    whole, bare = spans[-1][1] - spans[_WARM_UP - 1][1], sum(end - began for began, end, _ in spans[_WARM_UP:])
    return _Timing(steps * spans[0][2] / whole, whole / bare - 1, peak_megabytes())


def _plain_loop(recipe: str, flags: dict[str, Any], steps: int, setup: Callable[[], None] | None) -> _Timing:
    """PyTorch's defaults, with a batch already on the device and the idle networks frozen."""
    if setup:
        setup()
    config, device = parse("fit", as_words({"config": recipe, **flags})), pick_device()
    data = build(ImageDataModule, config["data"])
    data.open_for_training()
    task = build_task(config, data)._apply(lambda x: x.clone(memory_format=torch.contiguous_format)).to(device)
    ours = task.build_optimizers()
    weights = {
        name: [w for group in optimizer.param_groups for w in group["params"]] for name, optimizer in ours.items()
    }
    optimizers = {name: type(ours[name])(group, ours[name].defaults["lr"]) for name, group in weights.items()}
    prepared = task.prepare({key: tensor.to(device) for key, tensor in data.training_batches()[0].items()})
    batch = {key: tensor.contiguous() for key, tensor in prepared.items()}
    for step in range(_WARM_UP + steps):
        if step == _WARM_UP:
            began = _now()
        for update in task.updates(step):
            if step % update.every == 0:
                for name, group in weights.items():
                    for weight in group:
                        weight.requires_grad_(name == update.optimizer)
                optimizers[update.optimizer].zero_grad()
                loss = torch.stack(list(update.loss(batch).values())).sum()
                loss.backward()
                optimizers[update.optimizer].step()
        if task.average:
            task.average.update(task.generator, step + 1)
        loss.item()
    return _Timing(steps * data.batch_size / (_now() - began), 0, peak_megabytes())
