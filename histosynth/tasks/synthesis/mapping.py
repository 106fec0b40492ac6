"""From a latent and a class to a style vector."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from histosynth.hardware import no_autocast

_MEAN_OVER = 4096


class EqualisedLinear(nn.Module):
    """A linear layer stored at unit variance and scaled on use, which evens out Adam's steps (Karras et al. 2018)."""

    def __init__(self, inputs: int, outputs: int, rate: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outputs, inputs) / rate)
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.rate, self.gain = rate, rate / math.sqrt(inputs)

    def forward(self, features: Tensor) -> Tensor:
        with no_autocast(features.device):  # On so few rows, casting the weights would cost more than the product.
            return F.linear(features.float() * self.gain, self.weight, self.bias * self.rate)


class Mapping(nn.Module):
    """StyleGAN's mapping network, with an optional class embedding beside the latent."""

    def __init__(self, latent: int, width: int, depth: int, classes: int, rate: float) -> None:
        super().__init__()
        self.latent = latent
        self.embedding = nn.Embedding(classes, latent) if classes else None
        inputs = [latent * (2 if classes else 1), *[width] * (depth - 1)]
        self.layers = nn.ModuleList(EqualisedLinear(size, width, rate) for size in inputs)
        self._means: dict[int, Tensor] = {}

    def forward(self, latents: Tensor, labels: Tensor | None, truncation: float = 1.0) -> Tensor:
        """`truncation` below 1 pulls each style towards the mean style of its class."""
        parts = [latents, self.embedding(labels)] if self.embedding else [latents]
        styles = torch.cat([F.rms_norm(part.float(), [self.latent], eps=1e-8) for part in parts], dim=1)
        for layer in self.layers:
            styles = F.leaky_relu(layer(styles), 0.2) * math.sqrt(2)
        if truncation == 1:
            return styles
        classes = [0] * len(styles) if labels is None else labels.tolist()
        return torch.stack([self._mean_style(index, styles.device) for index in classes]).lerp(styles, truncation)

    def _mean_style(self, index: int, device: torch.device) -> Tensor:
        """Remembered, because only loaded models are truncated, and their weights no longer change."""
        if index not in self._means:
            latents = torch.randn(_MEAN_OVER, self.latent, generator=torch.Generator().manual_seed(0)).to(device)
            self._means[index] = self(latents, torch.full((_MEAN_OVER,), index, device=device)).mean(0)
        return self._means[index].to(device)
