"""`fundus/vae_gan`: two adversarial VAEs, an SVV layer and pix2pix (doi:10.1007/s11042-023-17058-2)."""

import math
from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim import Optimizer

from data_modules.base import ImageDataModule
from data_modules.batches import Batch
from data_modules.errors import UserError, require_positive
from data_modules.fundus.masks import MASK_KINDS
from histosynth.nn.adversarial import logistic_loss
from histosynth.nn.pixels import to_signed
from histosynth.tasks.fundus.base import RetinaSynthesis
from histosynth.tasks.fundus.vae_gan_networks import DecodedRetinas, Encoder, code_discriminator, image_discriminator
from histosynth.tasks.step import Update

_L1_WEIGHT, _VESSEL_WEIGHT, _DISCRIMINATORS_SHARE = 100, 100, 0.3


class VAEGAN(RetinaSynthesis):
    """A VAE for the vessels and one for the disc, trained end to end with a U-Net that paints their masks.

    Args:
        size: Filled in from `--data.resize`, which must be a power of two from 32 on.
        width: Channels of every network's first layer.
        latent: Length of a code.
        svv: Sharpen and vary the vessels when sampling.
        disc: Have the disc's VAE and mask.
        schedule: `70/30` gives each epoch's first 30% of steps to the discriminators and the rest to the generators.
            `alternate` updates both in every step.
        upsampling: In the U-Net. `resize` avoids the blocky texture of the published `transposed` convolutions.
        disc_weight: Of the disc's reconstruction.
        kl_weight: Of each code's divergence from the prior.
        link_weight: Of teaching the disc decoder to read vessel codes, so that the masks agree. The authors have 0.
        lr: Adam's rate for the generators and the image discriminator.
        code_lr: For the code discriminators.
    """

    generator: DecodedRetinas

    def __init__(
        self,
        size: int | None = None,
        width: int = 32,
        latent: int = 32,
        svv: bool = True,
        disc: bool = True,
        schedule: Literal["70/30", "alternate"] = "70/30",
        upsampling: Literal["transposed", "resize"] = "transposed",
        disc_weight: float = 100,
        kl_weight: float = 1e-3,
        link_weight: float = 20,
        lr: float = 2e-4,
        code_lr: float = 1e-3,
    ) -> None:
        super().__init__(size, MASK_KINDS if disc else MASK_KINDS[:1])
        require_positive(width=width, latent=latent, lr=lr, code_lr=code_lr)
        if self.size < 32 or self.size.bit_count() != 1:
            raise UserError(f"This model needs --data.resize to be a power of two from 32 on, not {self.size}.")
        self.schedule, self.lr, self.code_lr = schedule, lr, code_lr
        self.mask_weights, self.kl_weight, self.link_weight = (_VESSEL_WEIGHT, disc_weight), kl_weight, link_weight
        self.set_generator(DecodedRetinas(len(self.masks), self.size, width, latent, svv, upsampling == "resize"))
        self.encoders = nn.ModuleList(Encoder(self.size, width, latent) for _ in self.masks)
        self.discriminator = image_discriminator(len(self.masks), width)
        self.code_discriminators = nn.ModuleList(code_discriminator(latent) for _ in self.masks)
        self._steps_per_epoch: Callable[[int], int] = lambda world_size: 1
        self.has_tau = svv

    def check_data(self, data: ImageDataModule) -> None:
        super().check_data(data)
        if data.batch_size < 2:
            raise UserError("This model needs --data.batch_size 2 or more: it has batch norm on single pixels.")
        self._steps_per_epoch = data.steps_per_epoch

    def build_optimizers(self) -> dict[str, Optimizer]:
        return {
            "generator": self.adam([*self.generator.parameters(), *self.encoders.parameters()], self.lr, (0.5, 0.999)),
            "discriminator": self.adam(self.discriminator.parameters(), self.lr, (0.5, 0.999)),
            "code_discriminators": self.adam(self.code_discriminators.parameters(), self.code_lr),
        }

    def updates(self, step: int) -> list[Update]:
        generators = [Update("generator", self._generator_loss)]
        discriminators = [Update("discriminator", self._image_loss), Update("code_discriminators", self._code_loss)]
        if self.schedule == "alternate" or (epoch := self._steps_per_epoch(self.trainer.world_size)) == 1:
            return generators + discriminators
        return discriminators if step % epoch < math.ceil(round(_DISCRIMINATORS_SHARE * epoch, 6)) else generators

    def prepare(self, batch: Batch) -> Batch:
        retinas = batch["image"]
        parts = {"real": to_signed(retinas[:, :3]), "masks": (retinas[:, 3 : 3 + len(self.masks)] > 127).float()}
        return {name: part.contiguous(memory_format=torch.channels_last) for name, part in parts.items()}

    def _encode(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """A code for each kind of mask, and their divergence from the prior."""
        parts = [encoder(mask) for encoder, mask in zip(self.encoders, batch["masks"].split(1, 1), strict=True)]
        mean, log_variance = (torch.stack(part) for part in zip(*parts, strict=True))
        codes = mean + (0.5 * log_variance).exp() * torch.randn_like(mean)
        batch["codes"] = codes.detach()
        return codes, 0.5 * (mean.square() + log_variance.exp() - log_variance - 1).sum((0, 2)).mean()

    def _decode(self, codes: Tensor) -> Tensor:
        return torch.cat([decoder(code) for decoder, code in zip(self.generator.decoders, codes, strict=True)], dim=1)

    def _generator_loss(self, batch: Batch) -> dict[str, Tensor]:
        (codes, divergence), truth = self._encode(batch), batch["masks"]
        logits = self._decode(codes)
        masks = torch.cat([truth, logits.sigmoid().contiguous(memory_format=torch.channels_last)])
        images = self.generator.translator(masks)
        triples, half = torch.cat([masks, images], dim=1), len(truth) // 2
        batch["fakes"] = torch.cat([triples[:half], triples[len(truth) + half :]]).detach()
        errors = F.binary_cross_entropy_with_logits(logits, truth, reduction="none").mean((0, 2, 3))
        judged = zip(self.code_discriminators, codes, strict=True)
        # The translation and joint losses share these two terms, so each mean over both halves counts twice.
        losses = {
            "adversarial": 2 * logistic_loss(self.discriminator(triples), real=True),
            "l1": 2 * _L1_WEIGHT * (images.unflatten(0, (2, -1)) - batch["real"]).abs().mean(),
            "codes": torch.stack([logistic_loss(judge(code), real=True) for judge, code in judged]).sum(),
            "kl": self.kl_weight * divergence,
        }
        losses |= {kind: self.mask_weights[at] * errors[at] for at, kind in enumerate(self.masks)}
        if self.link_weight and "discs" in self.masks:
            linked = self.generator.decoders[1](codes[0])
            losses["link"] = self.link_weight * F.binary_cross_entropy_with_logits(linked, truth[:, 1:])
        return losses

    def _image_loss(self, batch: Batch) -> dict[str, Tensor]:
        if "fakes" not in batch:  # Half from true masks, and half from reconstructed ones.
            with torch.no_grad():
                half = len(batch["masks"]) // 2
                masks = torch.cat([batch["masks"][:half], self._decode(self._encode(batch)[0])[half:].sigmoid()])
                batch["fakes"] = torch.cat([masks, self.generator.translator(masks)], dim=1)
        real = torch.cat([batch["masks"], batch["real"]], dim=1)
        return {"discriminator": _judging_loss(self.discriminator, real, batch["fakes"])}

    def _code_loss(self, batch: Batch) -> dict[str, Tensor]:
        judged = zip(self.code_discriminators, batch["codes"], strict=True)
        terms = [_judging_loss(judge, torch.randn_like(codes), codes) for judge, codes in judged]
        return {"code_discriminators": torch.stack(terms).sum()}


def _judging_loss(discriminator: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
    return (logistic_loss(discriminator(real), real=True) + logistic_loss(discriminator(fake), real=False)) / 2
