"""The hybrid spatial and frequency GAN of Liu et al. (2025, doi:10.1186/s12859-025-06057-9)."""

import torch
from torch import Tensor
from torch.optim import Optimizer

from data_modules.batches import Batch
from data_modules.errors import UserError, require_positive
from histosynth.nn.adversarial import logistic_loss, r1_penalty
from histosynth.tasks.step import Update
from histosynth.tasks.synthesis.base import Synthesis
from histosynth.tasks.synthesis.hybrid_generator import HybridGenerator
from histosynth.tasks.synthesis.wavelet_discriminator import WaveletDiscriminator

_DISCRIMINATOR_CLIP, _AVERAGE_DECAY = 5.0, 0.5 ** (32 / 10_000)


class HybridGAN(Synthesis):
    """Window attention fused with spectral filtering, against a wavelet discriminator with lazy R1.

    Args:
        size: Side of the images, up to 512.
        width: Channels of the widest stages of both networks, and of the latent. A power of two.
        conditional: Learn the data's classes. The paper's model does not.
        class_counts: Filled in from the data.
        varied_windows: Off is the ablation without variable window mixing attention: all heads are local.
        spectral: Off is the ablation without spectral filtering: no frequency branch and no fusion.
        fuse_up_to: The largest side that has the frequency branch. Its attention grows with the fourth power of that.
        lr: The generator's rate.
        discriminator_lr: The discriminator's, before the correction for lazy R1.
        r1_weight: Weight of the squared gradient norm at real images.
        r1_every: Steps between R1 updates.
        average_power: How quickly the average of the generator forgets, until it reaches its decay of 0.9978.
    """

    def __init__(
        self,
        size: int = 512,
        width: int = 512,
        conditional: bool = False,
        class_counts: dict[str, int] | None = None,
        varied_windows: bool = True,
        spectral: bool = True,
        fuse_up_to: int = 64,
        lr: float = 5e-5,
        discriminator_lr: float = 2e-4,
        r1_weight: float = 5.0,
        r1_every: int = 16,
        average_power: float = 0,
    ) -> None:
        super().__init__(size, conditional, class_counts)
        require_positive(lr=lr, discriminator_lr=discriminator_lr, r1_every=r1_every)
        if width < 8 or width & (width - 1):
            raise UserError(f"width must be a power of two, 8 or more, not {width}.")
        self.lr, self.discriminator_lr, self.r1_weight, self.r1_every = lr, discriminator_lr, r1_weight, r1_every
        generator = HybridGenerator(size, width, len(self.classes), varied_windows, fuse_up_to if spectral else 0)
        self.set_generator(generator, average_power, _AVERAGE_DECAY)
        self.discriminator = WaveletDiscriminator(size, width, len(self.classes))

    def build_optimizers(self) -> dict[str, Optimizer]:
        lazy = self.r1_every / (self.r1_every + 1)  # Makes up for the extra updates (Karras et al. 2020).
        return {
            "generator": self.adam(self.generator.parameters(), self.lr, (0.0, 0.99)),
            "discriminator": self.adam(
                self.discriminator.parameters(), self.discriminator_lr * lazy, (0.0, 0.99**lazy)
            ),
        }

    def updates(self, step: int) -> list[Update]:
        return [
            Update("discriminator", self._discriminator_loss, clip_norm=_DISCRIMINATOR_CLIP),
            Update("discriminator", self._penalty, every=self.r1_every, fp32=True),
            Update("generator", self._generator_loss),
        ]

    def _discriminator_loss(self, batch: Batch) -> dict[str, Tensor]:
        labels = batch["label"].repeat(2) if self.classes else None
        fake, real = self.discriminator(torch.cat([self.draw(batch), batch["real"]]), labels, sets=2).chunk(2)
        return {
            "discriminator_fake": logistic_loss(fake, real=False),
            "discriminator_real": logistic_loss(real, real=True),
        }

    def _penalty(self, batch: Batch) -> dict[str, Tensor]:
        return {"r1": self.r1_weight * r1_penalty(lambda x: self.discriminator(x, batch.get("label")), batch["real"])}

    def _generator_loss(self, batch: Batch) -> dict[str, Tensor]:
        return {"generator": logistic_loss(self.discriminator(self.draw(batch), batch.get("label")), real=True)}
