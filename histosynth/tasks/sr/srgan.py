"""SRGAN as Gavade et al. (2024, doi:10.3390/uro4030007) apply it to prostate histology."""

from torch import Tensor
from torch.nn import functional as F
from torch.optim import Optimizer

from data_modules.batches import Batch
from data_modules.errors import require_positive
from histosynth.nn.adversarial import logistic_loss
from histosynth.tasks.sr.base import SuperResolution
from histosynth.tasks.sr.perceptual import PerceptualLoss
from histosynth.tasks.sr.srgan_networks import Discriminator, SRResNet
from histosynth.tasks.step import Update

_PERCEPTUAL_WEIGHT = 0.006


class SRGAN(SuperResolution):
    """Three phases: the generator alone, then against the discriminator, then the same at a tenth of the rate.

    Args:
        width: Channels of the generator.
        blocks: Its residual blocks.
        discriminator_width: Channels of the discriminator's first layer.
        lr: Adam's rate for both networks.
        pretrain_steps: Length of the first phase, whose best weights are kept as `srresnet.ckpt`.
        adversarial_steps: Length of the second phase. The third lasts until the run ends.
        adversarial_weight: Weight of the generator's adversarial loss.
        perceptual: After the first phase, compare VGG-19 features where the default compares pixels.
        vgg_weights: A file with timm's `vgg19.tv_in1k` weights, or `random` for tests. Null downloads them.
    """

    def __init__(
        self,
        width: int = 64,
        blocks: int = 16,
        discriminator_width: int = 64,
        lr: float = 1e-4,
        pretrain_steps: int = 100_000,
        adversarial_steps: int = 100_000,
        adversarial_weight: float = 1e-3,
        perceptual: bool = False,
        vgg_weights: str | None = None,
    ) -> None:
        super().__init__()
        require_positive(width=width, blocks=blocks, discriminator_width=discriminator_width, lr=lr)
        self.lr, self.adversarial_weight = lr, adversarial_weight
        self.pretrain_steps, self.adversarial_steps = pretrain_steps, adversarial_steps
        self.set_generator(SRResNet(width, blocks))
        self.discriminator = Discriminator(discriminator_width)
        self.perceptual_loss = PerceptualLoss(vgg_weights) if perceptual else None

    def build_optimizers(self) -> dict[str, Optimizer]:
        return {
            "generator": self.adam(self.generator.parameters(), self.lr),
            "discriminator": self.adam(self.discriminator.parameters(), self.lr),
        }

    def rate_factor(self, step: int) -> float:
        return 1 if step < self.pretrain_steps + self.adversarial_steps else 0.1

    def early_phase(self, step: int) -> str | None:
        return "srresnet" if step <= self.pretrain_steps else None

    def updates(self, step: int) -> list[Update]:
        if step < self.pretrain_steps:
            return [Update("generator", self._pretraining_loss)]
        return [Update("generator", self._generator_loss), Update("discriminator", self._discriminator_loss)]

    def prepare(self, batch: Batch) -> Batch:
        pair = super().prepare(batch)
        return {"low": pair["low"], "real": pair["high"] * 2 - 1}

    def _pretraining_loss(self, batch: Batch) -> dict[str, Tensor]:
        return {"pixel": F.mse_loss(self.generator(batch["low"]) * 2 - 1, batch["real"])}

    def _generator_loss(self, batch: Batch) -> dict[str, Tensor]:
        fake = self.generator(batch["low"]) * 2 - 1
        batch["fake"] = fake.detach()
        losses = {"adversarial": self.adversarial_weight * logistic_loss(self.discriminator(fake), real=True)}
        if self.perceptual_loss:
            return losses | {"perceptual": _PERCEPTUAL_WEIGHT * self.perceptual_loss(fake, batch["real"])}
        return losses | {"pixel": F.mse_loss(fake, batch["real"])}

    def _discriminator_loss(self, batch: Batch) -> dict[str, Tensor]:
        return {
            "discriminator_real": logistic_loss(self.discriminator(batch["real"]), real=True),
            "discriminator_fake": logistic_loss(self.discriminator(batch["fake"]), real=False),
        }
