"""A discriminator on frozen pretrained features, after Projected GAN (Sauer et al. 2021)."""

from collections.abc import Iterable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from data_modules.batches import Batch
from data_modules.errors import UserError
from histosynth.nn.adversarial import hinge_loss
from histosynth.nn.folding import fold_batch_norm
from histosynth.nn.layers import he_conv, spectral_norms_in_fp32
from histosynth.nn.pretrained import Frozen, ImageNetInput, timm_network
from histosynth.nn.views import VIEWS, random_views

_RANGE_WEIGHT, _CALIBRATION_IMAGES, _CALIBRATION_PIXELS = 10, 128, 2**20


def _backbone(name: str, weights: str | None, channels: Sequence[int]) -> nn.Module:
    network = timm_network(name, weights, features_only=True, out_indices=range(1, len(channels) + 1))
    if (found := network.feature_info.channels()) != list(channels):  # type: ignore[union-attr, operator]
        raise UserError(f"{name} has feature maps of other widths. Add --model.feature_channels '{found}'.")
    return fold_batch_norm(nn.Sequential(ImageNetInput(), network), torch.linspace(-1, 1, 3 * 32**2).view(1, 3, 32, 32))


class _Head(nn.Module):
    centre: Tensor
    gain: Tensor

    def __init__(self, channels: int, width: int, depth: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(channels, 1, 1))
        self.register_buffer("gain", torch.ones(()))
        self.layers = nn.Sequential(
            spectral_norm(he_conv(channels, width, 3 if depth < 2 else 1, 2 if depth < 1 else 1)),
            nn.LeakyReLU(0.2, inplace=True),
            spectral_norm(he_conv(width, width, 3, 2 if depth < 2 else 1)),
            nn.LeakyReLU(0.2, inplace=True),
            spectral_norm(he_conv(width, outputs)),
        )

    def forward(self, maps: Tensor) -> Tensor:
        return self.layers((maps - self.centre.to(maps.dtype)) * self.gain)


class FeatureDiscriminator(nn.Module):
    """One small head on each of the backbone's maps at strides 4, 8, 16 and so on. Only the heads learn.

    It takes square images in [-1, 1], and sees them through `random_views` with this strength of `colour`.
    """

    def __init__(
        self,
        backbone: str,
        weights: str | None,
        channels: Sequence[int],
        width: int,
        classes: int = 0,
        colour: float = 0,
    ) -> None:
        super().__init__()
        self.colour = colour
        self.features = Frozen(partial(_backbone, backbone, weights, channels))
        self.heads = nn.ModuleList(
            _Head(inputs, width, depth, VIEWS + classes) for depth, inputs in enumerate(channels)
        )

    @torch.no_grad()
    def calibrate(self, batches: Iterable[Tensor]) -> None:
        """Centre and scale each map for real images like the first few of these."""
        seen: list[Tensor] = []
        for images in batches:
            seen += random_views(images, colour=0)[0].unbind()
            if len(seen) >= min(_CALIBRATION_IMAGES, _CALIBRATION_PIXELS / images[0, 0].numel()):
                break
        for head, maps in zip(self.heads, self.features(torch.stack(seen)), strict=True):
            head.get_buffer("centre").copy_(maps.mean((0, 2, 3))[:, None, None])
            head.get_buffer("gain").copy_(1 / maps.std().clamp(min=1e-6))

    def generator_loss(self, fake: Tensor, batch: Batch) -> dict[str, Tensor]:
        """The generator's terms. The fakes' features stay in `batch`, and serve `own_loss` too."""
        images, batch["views"] = random_views(fake, self.colour)
        features = self.features(images)
        batch |= {f"features {depth}": maps.detach() for depth, maps in enumerate(features)}
        logits = self(features, batch["views"], batch.get("label"))
        return {
            "generator": -_total([head.mean() for head in logits]),
            "out_of_range": _RANGE_WEIGHT * (fake.abs() - 1).relu().mean(),
        }

    def own_loss(self, real: Tensor, batch: Batch) -> dict[str, Tensor]:
        """The hinge loss, on `real` and the fakes that `generator_loss` last saw in this batch."""
        images, views = random_views(real, self.colour)
        both = [torch.cat([batch[f"features {depth}"], maps]) for depth, maps in enumerate(self.features(images))]
        labels = batch["label"].repeat(2) if "label" in batch else None
        logits = [head.chunk(2) for head in self(both, torch.cat([batch["views"], views]), labels)]
        return {
            "discriminator_fake": _total([hinge_loss(fakes, real=False) for fakes, _ in logits]),
            "discriminator_real": _total([hinge_loss(reals, real=True) for _, reals in logits]),
        }

    def forward(self, features: Sequence[Tensor], views: Tensor, labels: Tensor | None) -> list[Tensor]:
        """A map of logits from each head: its output for the image's view, plus that for its class."""
        chosen = (views[:, None] if labels is None else torch.stack([views, VIEWS + labels], dim=1))[..., None, None]
        with spectral_norms_in_fp32(self):
            outputs = [head(maps).float() for head, maps in zip(self.heads, features, strict=True)]
        return [logits.take_along_dim(chosen, dim=1).sum(1) for logits in outputs]


def _total(terms: list[Tensor]) -> Tensor:
    return torch.stack(terms).sum()
