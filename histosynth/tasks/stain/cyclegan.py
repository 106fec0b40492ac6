"""CycleGAN (Zhu et al. 2017, arXiv:1703.10593), written from its description."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim import Optimizer

from data_modules.batches import Batch
from data_modules.errors import require_positive
from histosynth.tasks.stain.layers import (
    PatchDiscriminator,
    ResidualBlock,
    RGBTranslator,
    doubling,
    halving,
    mirrored_conv,
    normalised,
)
from histosynth.tasks.stain.two_way import DIRECTIONS, TwoWayTranslation, least_squares
from histosynth.tasks.step import Update


class ResNetTranslator(RGBTranslator):
    """11.4 M parameters at the published width of 64 with 9 blocks."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            normalised(mirrored_conv(3, width, 7)),
            halving(width),
            halving(2 * width),
            *(ResidualBlock(4 * width, nn.ReLU()) for _ in range(blocks)),
            doubling(4 * width),
            doubling(2 * width),
            mirrored_conv(width, 3, 7),
        )

    def translate(self, rgb: Tensor) -> Tensor:
        return (self.layers(2 * rgb - 1).float().tanh() + 1) / 2


class CycleGAN(TwoWayTranslation):
    """The standard baseline.

    Args:
        width: Channels of the first layer of every network.
        blocks: Residual blocks of each generator.
        lr: Adam's rate for all networks.
        cycle_weight: Weight of the L1 error after a round trip, on the scale [-1, 1].
        identity_weight: Weight of the L1 change to an image that is already in the right stain.
        pool_size: Earlier fakes kept for each discriminator.
        decay_from: The step from which the rate falls linearly. Null keeps it constant.
        decay_steps: How long it takes to fall to a hundredth.
        colours: Filled in from the data.
    """

    def __init__(
        self,
        width: int = 64,
        blocks: int = 9,
        lr: float = 2e-4,
        cycle_weight: float = 10,
        identity_weight: float = 5,
        pool_size: int = 50,
        decay_from: int | None = None,
        decay_steps: int = 100_000,
        colours: dict[str, list[list[float]]] | None = None,
    ) -> None:
        super().__init__(colours, pool_size, decay_from, decay_steps)
        require_positive(width=width, blocks=blocks, lr=lr)
        self.lr, self.cycle_weight, self.identity_weight = lr, cycle_weight, identity_weight
        self.set_generator(ResNetTranslator(width, blocks))
        self.reverse_generator = ResNetTranslator(width, blocks)
        self.discriminators = nn.ModuleDict({domain: PatchDiscriminator(width) for domain, _ in DIRECTIONS})
        for name, weight in self.named_parameters():
            nn.init.normal_(weight, std=0.02) if name.endswith("weight") else nn.init.zeros_(weight)

    def build_optimizers(self) -> dict[str, Optimizer]:
        weights = {"generators": self.generator_weights(), "discriminators": list(self.discriminators.parameters())}
        return {name: self.adam(group, self.lr, (0.5, 0.999)) for name, group in weights.items()}

    def updates(self, step: int) -> list[Update]:
        return [Update("generators", self._generator_loss), Update("discriminators", self._discriminator_loss)]

    def _generator_loss(self, batch: Batch) -> dict[str, Tensor]:
        losses: dict[str, Tensor] = {}
        for start, end in DIRECTIONS:
            fake, unchanged = self.towards(end)(torch.cat([batch[start], batch[end]])).chunk(2)
            batch[f"fake {end}"] = fake.detach()
            losses |= {
                f"adversarial_{end}": least_squares(self.discriminators[end](2 * fake - 1), real=True),
                f"cycle_{start}": 2 * self.cycle_weight * F.l1_loss(self.towards(start)(fake), batch[start]),
                f"identity_{end}": 2 * self.identity_weight * F.l1_loss(unchanged, batch[end]),
            }
        return losses

    def _discriminator_loss(self, batch: Batch) -> dict[str, Tensor]:
        return {
            f"discriminator_{domain}": self.discriminator_loss(
                domain, network, 2 * batch[domain] - 1, 2 * batch[f"fake {domain}"] - 1
            )
            for domain, network in self.discriminators.items()
        }
