"""The wavelet discriminator of StyleSwin (Zhang et al. 2022), written from its description."""

import itertools
import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import spectral_norm

from histosynth.hardware import no_autocast
from histosynth.nn.layers import spectral_norms_in_fp32
from histosynth.tasks.synthesis.filters import blur, blurred_halving, haar
from histosynth.tasks.synthesis.hybrid_generator import stage_sides

_BANDS, _LARGEST_GROUP = 12, 4


def _conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    return spectral_norm(nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2 if stride == 1 else 0))


def _activate(maps: Tensor) -> Tensor:
    return F.leaky_relu(maps, 0.2) * math.sqrt(2)


class WaveletDiscriminator(nn.Module):
    """Reads the image's Haar bands at every scale. With classes, it has one output for each and returns the label's."""

    def __init__(self, size: int, width: int, classes: int) -> None:
        super().__init__()
        self.native, *sides = reversed(stage_sides(size))
        widths = [max(4, width // (8 if side > 128 else 2 if side > 64 else 1)) for side in sides]
        self.from_bands = nn.ModuleList(_conv(_BANDS, channels, 1) for channels in widths)
        self.convs = nn.ModuleList(_conv(channels, channels, 3) for channels in widths[:-1])
        self.reductions = nn.ModuleList(_conv(*pair, 3, stride=2) for pair in itertools.pairwise(widths))
        self.last_conv = _conv(width + 1, width, 3)
        self.hidden = spectral_norm(nn.Linear(width * sides[-1] ** 2, width))
        self.out = spectral_norm(nn.Linear(width, max(1, classes)))

    def forward(self, images: Tensor, labels: Tensor | None = None, sets: int = 1) -> Tensor:
        """The batch may join several `sets` of equal length, such as fakes and reals, which share no statistics."""
        with spectral_norms_in_fp32(self):
            logits = self._logits(F.pad(images, [0, self.native - images.shape[-1]] * 2), len(images) // sets)
        return logits if labels is None else logits.gather(1, labels[:, None])

    def _logits(self, images: Tensor, set_length: int) -> Tensor:
        maps = _activate(self.from_bands[0](haar(images)))
        for conv, reduction, from_bands in zip(self.convs, self.reductions, self.from_bands[1:], strict=True):
            with no_autocast(images.device):
                images = blurred_halving(images)
            maps = _activate(reduction(blur(_activate(conv(maps)), padding=2))) + _activate(from_bands(haar(images)))
        group = max(count for count in range(1, _LARGEST_GROUP + 1) if set_length % count == 0)
        spread = (maps.float().unflatten(0, (-1, group)).var(1, correction=0) + 1e-8).sqrt().mean((1, 2, 3))
        spread = spread.repeat_interleave(group).view(-1, 1, 1, 1).expand(-1, 1, *maps.shape[2:])
        maps = _activate(self.last_conv(torch.cat([maps, spread.to(maps.dtype)], dim=1)))
        with no_autocast(images.device):
            return self.out(_activate(self.hidden(maps.float().flatten(1))))
