"""Training steps on a device that is not the CPU and holds no values.

On `meta`, a stray CPU tensor fails as it would on a GPU, and so does reading a value, which would stall a GPU.
"""

from types import SimpleNamespace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import histosynth
from data_modules.base import ImageDataModule
from histosynth.runs.settings import build, parse
from histosynth.runs.training import build_task

SMOKE = [recipe.name for recipe in histosynth.recipes() if recipe.name.endswith("-smoke")]


class OneDevice(TorchDispatchMode):
    """Some kernels for `meta` accept CPU tensors, and a copy from the CPU makes a GPU wait."""

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **(options or {}))
        tensors = [x for x in tree_leaves([arguments, options, result]) if isinstance(x, torch.Tensor) and x.ndim]
        assert len({tensor.device for tensor in tensors}) <= 1, function
        return result


@pytest.mark.parametrize("name", SMOKE)
def test_a_step_stays_on_its_device_and_never_waits_for_it(name):
    config = parse("fit", ["--config", name])
    data = build(ImageDataModule, config["data"])
    data.open_for_training()
    task = build_task(config, data).to("meta")
    task.trainer = SimpleNamespace(world_size=1, global_step=0, global_rank=0)
    optimizers, moved = task.build_optimizers(), set()
    for step in (0, 7):
        batch = {key: tensor.to("meta") for key, tensor in data.training_batches()[step].items()}
        with OneDevice():
            prepared = task.prepare(batch)
            for update in task.updates(step):
                task.zero_grad()
                torch.stack(list(update.loss(prepared).values())).sum().backward()
                moved.add(update.optimizer)
                optimizers[update.optimizer].step()
    assert moved == optimizers.keys()
