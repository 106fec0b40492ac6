"""A step inside `fit`, loading and logging included, against the same networks and losses in a plain fp32 loop."""

import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch

from benchmarks.harness import compare_rates, fit_metrics
from data_modules.base import ImageDataModule
from histosynth.hardware import pick_device
from histosynth.runs.settings import as_words, build, parse
from histosynth.tasks import Task

_WARM_UP = 1  # It holds any lazy penalty, which is therefore not timed.


def compare_steps(
    recipe: str, flags: Mapping[str, Any], steps: int, baseline_setup: Callable[[], None] | None = None
) -> None:
    """Time `steps` steps of a recipe. `baseline_setup` runs in the plain loop's process first."""
    variants = {
        "plain loop, fp32": partial(_plain_loop, recipe, flags, steps, baseline_setup),
        "fit, fp32": partial(_fit, recipe, {**flags, "trainer.precision": 32}, steps),
        "fit, default precision": partial(_fit, recipe, flags, steps),
    }
    compare_rates(f"Training step of {recipe}", "images/s", variants)


def _fit(recipe: str, flags: Mapping[str, Any], steps: int) -> float:
    length = {"trainer.max_steps": _WARM_UP + steps, "trainer.log_every_n_steps": 1, "trainer.limit_val_batches": 0}
    rows = fit_metrics(recipe, {**flags, **length})
    return statistics.harmonic_mean(row["train/images_per_second"] for row in rows[_WARM_UP:])


def _plain_loop(recipe: str, flags: Mapping[str, Any], steps: int, setup: Callable[[], None] | None) -> float:
    """PyTorch's defaults, with a batch already on the device and the idle networks frozen."""
    if setup:
        setup()
    config, device = parse("fit", as_words({"config": recipe, **flags})), pick_device()
    data = build(ImageDataModule, config["data"])
    data.open_for_training()
    task = build(Task, config["model"]).to(device)
    task.check_data(data)
    ours = task.build_optimizers()
    weights = {
        name: [w for group in optimizer.param_groups for w in group["params"]] for name, optimizer in ours.items()
    }
    optimizers = {name: type(ours[name])(group, ours[name].defaults["lr"]) for name, group in weights.items()}
    prepared = task.prepare({key: tensor.to(device) for key, tensor in data.training_batches()[0].items()})
    batch = {key: tensor.contiguous() for key, tensor in prepared.items()}
    for step in range(_WARM_UP + steps):
        if step == _WARM_UP:
            began = time.perf_counter()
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
    return steps * data.batch_size / (time.perf_counter() - began)


def use_kornia_filters() -> None:
    """Give xAI-CycleGAN's generator the library's output filters."""
    from kornia import filters

    from histosynth.tasks.stain import output_filters

    vars(output_filters).update(
        joint_bilateral_blur=lambda images, guide: filters.joint_bilateral_blur(images, guide, 5, 0.1, (1.5, 1.5)),
        unsharp_mask=lambda images: filters.unsharp_mask(images, 5, (1.5, 1.5)),
    )
