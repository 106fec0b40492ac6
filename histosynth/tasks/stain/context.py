"""Layers that look at the whole image, and a way to make them look at one fixed context instead.

With its context frozen, such a network is local, and tiles of a slide agree with each other.
"""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_EPSILON, _MOST_ONE_BY_ONE = 1e-5, 8


class ContextLayer(nn.Module):
    """A layer whose output depends on a summary of its whole input."""

    def __init__(self) -> None:
        super().__init__()
        self.capturing = False
        self.context: tuple[Tensor, Tensor] | None = None

    def _apply(self, fn: object, recurse: bool = True) -> "ContextLayer":
        if self.context and callable(fn):
            self.context = fn(self.context[0]), fn(self.context[1])
        return super()._apply(fn, recurse)


class InstanceNorm(ContextLayer):
    """Instance norm without weights."""

    def forward(self, maps: Tensor) -> Tensor:
        if self.capturing:
            variance, mean = torch.var_mean(maps.float(), (0, 2, 3), correction=0)
            self.context = mean, variance
        if self.context:
            return F.batch_norm(maps, *self.context, eps=_EPSILON)
        if torch.compiler.is_exporting() or maps.device.type != "cpu" or len(maps) > _MOST_ONE_BY_ONE:
            return F.instance_norm(maps, eps=_EPSILON)
        # On a CPU, instance_norm copies out of channels-last and back; batch norm of one image does not.
        normalised = [F.batch_norm(one, None, None, training=True, eps=_EPSILON) for one in maps.split(1)]
        return torch.cat(normalised) if len(maps) > 1 else normalised[0]


def needs_context(network: nn.Module) -> bool:
    """Whether a network has layers that see the whole image."""
    return any(isinstance(layer, ContextLayer) for layer in network.modules())


def frozen_on(network: nn.Module, tiles: Tensor) -> nn.Module:
    """A copy of the network that takes its context from all of these tiles together, for good."""
    frozen = copy.deepcopy(network)
    layers = [layer for layer in frozen.modules() if isinstance(layer, ContextLayer)]
    for layer in layers:
        layer.capturing = True
    frozen(tiles)
    for layer in layers:
        layer.capturing = False
    return frozen
