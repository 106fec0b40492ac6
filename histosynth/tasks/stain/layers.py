"""Parts that the stain networks share."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from histosynth.tasks.stain.context import InstanceNorm

MULTIPLE = 8


class RGBTranslator(nn.Module):
    """Maps RGB in [0, 1], of any size, to RGB of that size. A subclass translates sides that are multiples of 8."""

    def translate(self, rgb: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, rgb: Tensor) -> Tensor:
        height, width = rgb.shape[-2:]
        extra: list[Any] = [MULTIPLE * torch.sym_max(2, (n + MULTIPLE - 1) // MULTIPLE) - n for n in (width, height)]
        needed = torch.compiler.is_exporting() or any(extra)
        padded = F.pad(rgb, [0, extra[0], 0, extra[1]], "replicate") if needed else rgb
        return self.translate(padded)[..., :height, :width]


def mirrored_conv(inputs: int, outputs: int, kernel: int) -> nn.Conv2d:
    """A convolution with reflection padding."""
    return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, padding_mode="reflect" if kernel > 1 else "zeros")


def normalised(layer: nn.Module, activation: nn.Module | None = None) -> nn.Sequential:
    """A layer, instance norm, and a ReLU unless another activation is given."""
    return nn.Sequential(layer, InstanceNorm(), activation or nn.ReLU())


def halving(inputs: int) -> nn.Sequential:
    """To half the size and twice the width."""
    return normalised(nn.Conv2d(inputs, 2 * inputs, 3, 2, 1))


def doubling(inputs: int, activation: nn.Module | None = None) -> nn.Sequential:
    """To twice the size and half the width."""
    return normalised(nn.ConvTranspose2d(inputs, inputs // 2, 3, 2, 1, output_padding=1), activation)


class ResidualBlock(nn.Sequential):
    """CycleGAN's block."""

    def __init__(self, width: int, activation: nn.Module) -> None:
        super().__init__(
            normalised(mirrored_conv(width, width, 3), activation), mirrored_conv(width, width, 3), InstanceNorm()
        )

    def forward(self, maps: Tensor) -> Tensor:
        return maps + super().forward(maps)


class PatchDiscriminator(nn.Sequential):
    """The 70 px PatchGAN: a 256 px image gives a 30 x 30 map of raw scores."""

    def __init__(self, width: int) -> None:
        steps = ((width, 2), (2 * width, 2), (4 * width, 1))
        hidden = [
            normalised(nn.Conv2d(inputs, 2 * inputs, 4, stride, 1), nn.LeakyReLU(0.2)) for inputs, stride in steps
        ]
        super().__init__(nn.Conv2d(3, width, 4, 2, 1), nn.LeakyReLU(0.2), *hidden, nn.Conv2d(8 * width, 1, 4, 1, 1))
