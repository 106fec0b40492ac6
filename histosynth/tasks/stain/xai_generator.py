"""The generator of Sloboda et al. (2024), written from its description. Layer names follow that description."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from histosynth.hardware import full_precision, no_autocast
from histosynth.nn.layers import spectral_norms_in_fp32
from histosynth.tasks.stain import output_filters
from histosynth.tasks.stain.colour import from_lab, to_lab
from histosynth.tasks.stain.context import ContextLayer
from histosynth.tasks.stain.layers import ResidualBlock, RGBTranslator, doubling, halving, mirrored_conv, normalised

EDIT_DIRECTIONS = 16
_KEY_CHANNELS, _CONTEXT_POSITIONS, _QUERIES_AT_ONCE = 4, 2048, 4096
_LIGHTNESS, _CHROMA = 29.59, 74.04


def standardise(rgb: Tensor) -> Tensor:
    """From RGB in [0, 1] to the scaled Lab that the networks and losses work in."""
    lab = to_lab(rgb)
    scaled = torch.cat([(lab[:, :1] - 50) / _LIGHTNESS, lab[:, 1:] / _CHROMA], dim=1)
    return scaled.contiguous(memory_format=torch.channels_last)


class Pass(NamedTuple):
    """A translated image, the encoder's and the residual blocks' outputs, and the last maps before tanh."""

    image: Tensor
    encoding: Tensor
    transformed: Tensor
    raw: Tensor


class Attend(ContextLayer):
    """The guide, plus a learned share of the content as weighted by the guide's self-attention."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.key, self.query, self.value = (
            spectral_norm(nn.Conv2d(width, outputs, 1, bias=False)) for outputs in (_KEY_CHANNELS, _KEY_CHANNELS, width)
        )
        self.gain = nn.Parameter(torch.zeros(1))

    def forward(self, guide: Tensor, content: Tensor) -> Tensor:
        with spectral_norms_in_fp32(self) if self.training else nullcontext():
            maps = self.query(guide), self.key(guide), self.value(content)
        queries, keys, values = (each.permute(0, 2, 3, 1).flatten(1, 2) for each in maps)
        if self.capturing:
            every = -(-len(keys) * keys.shape[1] // _CONTEXT_POSITIONS) | 1  # Odd, so that it visits every column.
            self.context = keys.flatten(0, 1)[::every].float(), values.flatten(0, 1)[::every].float()
        if self.context:
            keys, values = self.context
        parts = [queries] if torch.compiler.is_exporting() else queries.split(_QUERIES_AT_ONCE, 1)
        read = torch.cat([(part @ keys.mT).softmax(-1) @ values for part in parts], dim=1)
        return guide + self.gain.to(guide.dtype) * read.unflatten(1, guide.shape[2:]).permute(0, 3, 1, 2)


class _Sum(nn.Module):
    def forward(self, guide: Tensor, content: Tensor) -> Tensor:
        return guide + content


class XAIGenerator(RGBTranslator):
    """10,386,912 parameters at the published width of 32 with 8 blocks."""

    edit_gains: Tensor | None

    def __init__(
        self, width: int, blocks: int, attention: bool, bilateral: bool, unsharp: bool, elu_alpha: float
    ) -> None:
        super().__init__()
        self.bilateral, self.unsharp = bilateral, unsharp
        self.main, self.bypass = nn.Conv2d(6, 3, 1), nn.Conv2d(6, 3, 1)
        self.i1, self.i2 = (
            normalised(nn.Conv2d(3, EDIT_DIRECTIONS, 1)),
            normalised(nn.Conv2d(EDIT_DIRECTIONS, EDIT_DIRECTIONS, 1)),
        )
        self.e1 = normalised(mirrored_conv(EDIT_DIRECTIONS, width, 7))
        self.e2, self.e3, self.e4 = (halving(width << level) for level in range(3))
        self.blocks = nn.Sequential(*(ResidualBlock(8 * width, nn.GELU()) for _ in range(blocks)))
        self.merge1, self.merge2 = (Attend(width << level) if attention else _Sum() for level in (3, 2))
        self.d1, self.d2, self.d3 = (doubling(width << level, nn.ELU(elu_alpha)) for level in (3, 2, 1))
        self.d4 = normalised(mirrored_conv(width, width, 7))
        self.d5, self.out = mirrored_conv(width, width, 3), mirrored_conv(width, 3, 3)
        self.lightness_gain = nn.Parameter(torch.ones(1))
        self.register_buffer("edit_gains", None, persistent=False)

    def run(self, lab: Tensor, mask: Tensor) -> Pass:
        """Translate standardised Lab images under a soft mask."""
        with full_precision(lab.device):  # These mix the input's own colours, which bf16 would posterise.
            main, bypass = (
                layer(torch.cat([m * lab, m], dim=1)) for layer, m in ((self.main, mask), (self.bypass, 1 - mask))
            )
            interpretable = self.i2(self.i1(main))
        e1 = self.e1(interpretable if self.edit_gains is None else interpretable * self.edit_gains)
        e2 = self.e2(e1)
        e3 = self.e3(e2)
        e4 = self.e4(e3)
        transformed = self.blocks(e4)
        d2 = self.d2(self.merge2(self.d1(self.merge1(e4, transformed)), e3))
        raw = self.out(self.d5(self.d4(self.d3(d2 + e2) + e1))).float()
        with no_autocast(lab.device):
            lightness, chroma = raw.tanh().split([1, 2], dim=1)
            stretched = [1.68976 * lightness * (4 * self.lightness_gain).sigmoid(), 1.72204 * chroma - 0.00675]
            image = torch.cat(stretched, dim=1) + bypass
            image = output_filters.joint_bilateral_blur(image, lab) if self.bilateral else image
            image = output_filters.unsharp_mask(image) if self.unsharp else image
        return Pass(image.contiguous(memory_format=torch.channels_last), e4, transformed, raw)

    def translate(self, rgb: Tensor) -> Tensor:
        lab = standardise(rgb)
        image = self.run(lab, torch.ones_like(lab)).image
        return from_lab(torch.cat([image[:, :1] * _LIGHTNESS + 50, image[:, 1:] * _CHROMA], dim=1))

    def edit_directions(self) -> Tensor:
        """SeFa's directions as rows, strongest first: eigenvectors of the interpretable layer's normalised weights."""
        weight = self.i2[0].get_parameter("weight").detach().flatten(1).cpu().double()
        weight = weight / weight.norm(dim=0)
        vectors = torch.linalg.eigh(weight @ weight.T)[1].T.flip(0)
        return (vectors * vectors.take_along_dim(vectors.abs().argmax(1, keepdim=True), dim=1).sign()).float()

    def edit(self, strengths: Sequence[float]) -> None:
        """From now on, scale the interpretable layer's channels along the leading directions."""
        gains = 1 + torch.tensor(strengths, dtype=torch.float32) @ self.edit_directions()[: len(strengths)]
        self.edit_gains = gains.view(-1, 1, 1).to(self.lightness_gain.device)
