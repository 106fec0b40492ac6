"""Frozen pretrained networks."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from data_modules.errors import UserError
from histosynth.hardware import Network

RANDOM = "random"


def seeded(build: Callable[[], Network]) -> Network:
    """Build a network with the same random weights every time, and leave the run's own randomness alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return build()


def timm_network(name: str, weights: str | None = None, **options: Any) -> nn.Module:
    """A frozen timm model with its hub weights, those of the file `weights`, or seeded ones if that is `random`."""
    import timm

    if not timm.is_model(name.partition(".")[0]):
        raise UserError(f"timm has no model named {name}.")
    if weights not in (None, RANDOM):
        if not Path(weights).is_file():
            raise UserError(f"The weights file {weights} does not exist.")
        options["pretrained_cfg_overlay"] = {"file": weights}
    try:
        network = seeded(lambda: timm.create_model(name, pretrained=weights != RANDOM, **options))
    except Exception as error:  # The hub client and the file readers share no base class.
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
        raise UserError(
            f"Cannot load the weights of {name} from {weights or 'huggingface.co'} ({cause}). "
            "Fetch them on a machine with a network and give the file's path, or copy that machine's HF_HOME."
        ) from error
    return network.requires_grad_(False).eval()


class Frozen(nn.Module):
    """A network that only training needs. It stays out of checkpoints, DDP and training mode, and loads on demand."""

    def __init__(self, build: Callable[[], nn.Module]) -> None:
        super().__init__()
        self._build = build
        self._loaded: list[nn.Module] = []  # In a list, so that it is not registered as a child.

    def load(self) -> nn.Module:
        if not self._loaded:
            self._loaded.append(self._build().requires_grad_(False).eval())
        return self._loaded[0]

    def forward(self, images: Tensor) -> Any:
        return self.load()(images)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> "Frozen":
        for network in self._loaded:
            network._apply(fn)
        return self


class ImageNetInput(nn.Module):
    """From [-1, 1] to the scale that ImageNet networks expect."""

    gain: Tensor
    offset: Tensor

    def __init__(self) -> None:
        super().__init__()
        mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 3, 1, 1)
        self.register_buffer("gain", 0.5 / std, persistent=False)
        self.register_buffer("offset", (0.5 - mean) / std, persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return images * self.gain + self.offset
