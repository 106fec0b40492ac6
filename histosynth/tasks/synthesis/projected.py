"""`synthesis/fast`."""

import torch
from torch import Tensor
from torch.optim import Optimizer

from data_modules.base import ImageDataModule
from data_modules.batches import Batch
from data_modules.errors import UserError, require_positive
from histosynth.nn.adversarial import hinge_loss
from histosynth.nn.schedules import warm_then_root_decay
from histosynth.nn.soap import Soap
from histosynth.tasks.step import Update
from histosynth.tasks.synthesis.base import Synthesis
from histosynth.tasks.synthesis.feature_discriminator import FeatureDiscriminator
from histosynth.tasks.synthesis.texture_generator import TextureGenerator
from histosynth.tasks.synthesis.views import random_views

_WARMUP_STEPS, _RANGE_WEIGHT, _CALIBRATION_PIXELS = 20, 10, 2**20


class ProjectedGAN(Synthesis):
    """A small generator, trained with SOAP against a discriminator on frozen features of augmented images.

    Args:
        size: Side of the images, up to 512.
        widths: Channels of each stage. Each doubles the side, and the last works at half of `size`.
        conditional: Learn the data's classes.
        class_counts: Filled in from the data.
        backbone: The timm model whose features the discriminator reads.
        backbone_weights: Its weights file, or `random` for tests. Null downloads them.
        feature_channels: The widths of the backbone's maps to use, from stride 4 on.
        head_width: Channels of the discriminator's heads.
        colour_augmentation: Strength of the brightness and saturation changes that the discriminator sees.
        lr: The generator's peak rate.
        discriminator_lr: The discriminator's.
        decay_after: From this step on, both rates fall with the square root of the step. Null keeps them constant.
        average_power: The sampled weights average the run, weighting step t by t to this power.
    """

    def __init__(
        self,
        size: int = 96,
        widths: tuple[int, ...] = (256, 256, 128, 64),
        conditional: bool = False,
        class_counts: dict[str, int] | None = None,
        backbone: str = "resnet18.a1_in1k",
        backbone_weights: str | None = None,
        feature_channels: tuple[int, ...] = (64, 128, 256),
        head_width: int = 64,
        colour_augmentation: float = 0.1,
        lr: float = 1e-3,
        discriminator_lr: float = 1e-3,
        decay_after: int | None = 1000,
        average_power: float = 7,
    ) -> None:
        super().__init__(size, conditional, class_counts)
        require_positive(lr=lr, discriminator_lr=discriminator_lr, decay_after=decay_after, head_width=head_width)
        if min([*widths, *feature_channels, len(widths), len(feature_channels), size >> len(widths) + 1]) < 1:
            most = size.bit_length() - 2
            raise UserError(f"widths and feature_channels must list positive numbers; {size} px allow {most} widths.")
        self.lr, self.discriminator_lr, self.decay_after = lr, discriminator_lr, decay_after
        self.colour_augmentation, self.training_features = colour_augmentation, backbone
        self.set_generator(TextureGenerator(size, widths, len(self.classes)), average_power)
        self.discriminator = FeatureDiscriminator(
            backbone, backbone_weights, feature_channels, head_width, len(self.classes)
        )

    def load_for_training(self, data: ImageDataModule) -> None:
        super().load_for_training(data)
        batches = data.training_batches()
        steps = range(max(1, min(16, _CALIBRATION_PIXELS // self.size**2 // batches.size)))
        views = [random_views(self.prepare(batches[step])["real"], colour=0)[0] for step in steps]
        self.discriminator.calibrate(torch.cat(views))

    def build_optimizers(self) -> dict[str, Optimizer]:
        return {
            "generator": Soap(self.generator.parameters(), self.lr, betas=(0.5, 0.99)),
            "discriminator": self.adam(self.discriminator.parameters(), self.discriminator_lr, (0.0, 0.99)),
        }

    def rate_factor(self, step: int) -> float:
        return warm_then_root_decay(step, _WARMUP_STEPS, self.decay_after)

    def updates(self, step: int) -> list[Update]:
        return [Update("generator", self._generator_loss), Update("discriminator", self._discriminator_loss)]

    def _generator_loss(self, batch: Batch) -> dict[str, Tensor]:
        fake = self.draw(batch)
        images, batch["views"] = random_views(fake, self.colour_augmentation)
        features = self.discriminator.features(images)
        batch |= {f"features {depth}": maps.detach() for depth, maps in enumerate(features)}  # They serve both updates.
        logits = self.discriminator(features, batch["views"], batch.get("label"))
        return {
            "generator": -_total([head.mean() for head in logits]),
            "out_of_range": _RANGE_WEIGHT * (fake.abs() - 1).relu().mean(),
        }

    def _discriminator_loss(self, batch: Batch) -> dict[str, Tensor]:
        images, views = random_views(batch["real"], self.colour_augmentation)
        both = [
            torch.cat([batch[f"features {depth}"], maps])
            for depth, maps in enumerate(self.discriminator.features(images))
        ]
        labels = batch["label"].repeat(2) if self.classes else None
        logits = [head.chunk(2) for head in self.discriminator(both, torch.cat([batch["views"], views]), labels)]
        return {
            "discriminator_fake": _total([hinge_loss(fake, real=False) for fake, _ in logits]),
            "discriminator_real": _total([hinge_loss(real, real=True) for _, real in logits]),
        }


def _total(terms: list[Tensor]) -> Tensor:
    return torch.stack(terms).sum()
