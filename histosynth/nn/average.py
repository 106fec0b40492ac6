"""A running average of a network's weights."""

import copy

import torch
from torch import nn


class Average(nn.Module):
    """A frozen copy of a network that trails its weights, and always runs in evaluation mode.

    Step t has weight proportional to t to the `power` (Karras et al. 2024), so the span of the average grows with
    the run and needs no tuning to its length. `decay` caps it, which makes it an exponential average later on.
    """

    def __init__(self, network: nn.Module, power: float, decay: float = 1.0) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).requires_grad_(False).eval()
        self.power, self.decay = power, decay

    def train(self, mode: bool = True) -> "Average":
        return super().train(False)

    @torch.no_grad()
    def update(self, network: nn.Module, step: int) -> None:
        """Take in `network` as it stands after `step` steps. Running statistics are averaged too."""
        keep = min(self.decay, (1 - 1 / step) ** (self.power + 1))
        ours, theirs = (
            [tensor for tensor in (*module.parameters(), *module.buffers()) if tensor.is_floating_point()]
            for module in (self.network, network)
        )
        if ours:
            torch._foreach_lerp_(ours, theirs, 1 - keep)
