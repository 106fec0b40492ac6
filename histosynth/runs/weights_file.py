"""The safetensors file: the networks that make images, and the settings that rebuild them."""

import copy
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import nn

from data_modules.errors import UserError
from histosynth.nn.pretrained import RANDOM
from histosynth.runs.recipes import MAX_CONFIG_BYTES, check_config_size
from histosynth.runs.settings import Config, build
from histosynth.tasks import Task

FORMAT = 1


def is_weights_file(path: Path) -> bool:
    """Whether a path is named like one."""
    return path.suffix.lower() == ".safetensors"


def without_paths(model: Config) -> Config:
    """A model's settings, less the weights files that only training reads."""
    model = copy.deepcopy(model)
    arguments = model.get("init_args", {})
    arguments |= {key: None for key, value in arguments.items() if key.endswith("_weights") and _is_path(value)}
    return model


def weights_bytes(task: Task, model: Config, microns_per_pixel: float | None) -> bytes:
    """The file's contents."""
    header = {"format": FORMAT, "model": without_paths(model), "microns_per_pixel": microns_per_pixel}
    tensors = {name: tensor.clone().contiguous() for name, tensor in _networks(task).state_dict().items()}
    return save(tensors, {"histosynth": json.dumps(header)})


def read_weights(path: Path, trust: Collection[str]) -> tuple[Task, float | None]:
    """The task, fit only to make images, and the pixel size that it was trained at."""
    try:
        with safe_open(path, "pt") as file:
            text = (file.metadata() or {}).get("histosynth", "")
        header = json.loads(text[:MAX_CONFIG_BYTES])
        tensors = load_file(path)
        found, model, microns_per_pixel = header["format"], header["model"], header["microns_per_pixel"]
    except (SafetensorError, ValueError, TypeError, KeyError, RecursionError):
        raise UserError(f"{path} is truncated, damaged or not from `histosynth export`.") from None
    if found != FORMAT:
        raise UserError(f"{path} has format {found}; this version reads {FORMAT}. Upgrade histosynth.")
    check_config_size(header, path)
    task = build(Task, model, trust)
    try:
        _networks(task).load_state_dict(tensors)
    except RuntimeError as error:
        raise UserError(f"The weights in {path} do not fit its model: {' '.join(str(error).split())[:300]}") from None
    return task, microns_per_pixel


def _networks(task: Task) -> nn.Module:
    networks = {"generator": task.final_generator, "reverse_generator": getattr(task, "reverse_generator", None)}
    return nn.ModuleDict({name: network for name, network in networks.items() if network is not None})


def _is_path(value: Any) -> bool:
    return isinstance(value, str) and value != RANDOM
