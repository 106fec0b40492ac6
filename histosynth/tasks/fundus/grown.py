"""`fundus/fast`."""

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.optim import Optimizer

from data_modules.base import ImageDataModule
from data_modules.batches import Batch
from data_modules.errors import UserError, require_positive
from data_modules.subsets import evenly_spread
from histosynth.nn.feature_discriminator import FeatureDiscriminator
from histosynth.nn.pixels import to_unit
from histosynth.nn.schedules import warm_then_root_decay
from histosynth.nn.soap import Soap
from histosynth.tasks.fundus.base import RetinaSynthesis
from histosynth.tasks.fundus.checks import SIDE_MULTIPLE
from histosynth.tasks.fundus.crops import random_windows
from histosynth.tasks.fundus.grown_generator import GrownGenerator
from histosynth.tasks.step import Update

_WARMUP_STEPS, _DECAY_AFTER, _AVERAGE_POWER, _FITTED_ON, _FEWEST_EYES = 20, 500, 7, 1000, 8


class GrownRetinas(RetinaSynthesis):
    """Vessel trees are grown by rules fitted to the data. A U-Net learns to paint them, on windows of real retinas.

    Args:
        size: Filled in from `--data.resize`.
        widths: Channels of each level of the U-Net.
        window: Side of the training windows.
        views: Windows from each photograph of a batch.
        backbone: The timm model whose features the discriminator reads.
        backbone_weights: Its weights file, or `random` for tests. Null downloads them.
        feature_channels: The widths of the backbone's maps to use, from stride 4 on.
        head_width: Channels of the discriminator's heads.
        l1_weight: Of the pixel error, which keeps the picture on its masks.
        lr: The peak rate of both networks.
    """

    generator: GrownGenerator

    def __init__(
        self,
        size: int | None = None,
        widths: tuple[int, ...] = (32, 64, 96, 128),
        window: int = 128,
        views: int = 2,
        backbone: str = "resnet18.a1_in1k",
        backbone_weights: str | None = None,
        feature_channels: tuple[int, ...] = (64, 128, 256),
        head_width: int = 64,
        l1_weight: float = 50,
        lr: float = 1e-3,
    ) -> None:
        super().__init__(size)
        require_positive(window=window, views=views, head_width=head_width, lr=lr)
        if window % SIDE_MULTIPLE:
            raise UserError(f"window must be a multiple of {SIDE_MULTIPLE}, not {window}.")
        self.window, self.views, self.l1_weight, self.lr, self.training_features = (
            window,
            views,
            l1_weight,
            lr,
            backbone,
        )
        self.set_generator(GrownGenerator(self.size, widths), _AVERAGE_POWER)
        self.discriminator = FeatureDiscriminator(backbone, backbone_weights, feature_channels, head_width)

    def load_for_training(self, data: ImageDataModule) -> None:
        super().load_for_training(data)
        if len(train := data.splits["train"]) < _FEWEST_EYES:
            raise UserError(
                f"This model needs {_FEWEST_EYES} or more training photographs, and has {len(train)}. "
                "An average over fewer would show a patient's vessels."
            )
        self.generator.fit([train[at] for at in evenly_spread(len(train), _FITTED_ON)])
        self.final_generator.load_state_dict(self.generator.state_dict())
        self.discriminator.calibrate(self.prepare(batch)["real"] for batch in data.training_batches())

    def build_optimizers(self) -> dict[str, Optimizer]:
        return {
            "generator": Soap(self.generator.parameters(), self.lr, betas=(0.5, 0.99)),
            "discriminator": self.adam(self.discriminator.parameters(), self.lr, (0.0, 0.99)),
        }

    def rate_factor(self, step: int) -> float:
        return warm_then_root_decay(step, _WARMUP_STEPS, _DECAY_AFTER)

    def prepare(self, batch: Batch) -> Batch:
        retinas = to_unit(batch["image"].contiguous())
        both = torch.cat([2 * retinas[:, :3] - 1, self.generator.guides_for(retinas)], dim=1)
        windows = random_windows(both, self.window, self.views)
        return {"real": windows[:, :3], "guides": windows[:, 3:]}

    def updates(self, step: int) -> list[Update]:
        return [
            Update("generator", self._generator_loss),
            Update("discriminator", lambda batch: self.discriminator.own_loss(batch["real"], batch)),
        ]

    def _generator_loss(self, batch: Batch) -> dict[str, Tensor]:
        fake = self.generator.paint_guides(batch["guides"])
        # Black is the right answer outside the field and in a dark blue channel, so overshooting it costs nothing.
        fake = fake + (fake.clamp(min=-1) - fake).detach()
        return self.discriminator.generator_loss(fake, batch) | {"l1": self.l1_weight * F.l1_loss(fake, batch["real"])}
