"""`synthesis/fast`."""

from torch.optim import Optimizer

from data_modules.base import ImageDataModule
from data_modules.errors import UserError, require_positive
from histosynth.nn.feature_discriminator import FeatureDiscriminator
from histosynth.nn.schedules import warm_then_root_decay
from histosynth.nn.soap import Soap
from histosynth.tasks.step import Update
from histosynth.tasks.synthesis.base import Synthesis
from histosynth.tasks.synthesis.texture_generator import TextureGenerator

_WARMUP_STEPS = 20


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
        self.training_features = backbone
        self.set_generator(TextureGenerator(size, widths, len(self.classes)), average_power)
        self.discriminator = FeatureDiscriminator(
            backbone, backbone_weights, feature_channels, head_width, len(self.classes), colour_augmentation
        )

    def load_for_training(self, data: ImageDataModule) -> None:
        super().load_for_training(data)
        self.discriminator.calibrate(self.prepare(batch)["real"] for batch in data.training_batches())

    def build_optimizers(self) -> dict[str, Optimizer]:
        return {
            "generator": Soap(self.generator.parameters(), self.lr, betas=(0.5, 0.99)),
            "discriminator": self.adam(self.discriminator.parameters(), self.discriminator_lr, (0.0, 0.99)),
        }

    def rate_factor(self, step: int) -> float:
        return warm_then_root_decay(step, _WARMUP_STEPS, self.decay_after)

    def updates(self, step: int) -> list[Update]:
        return [
            Update("generator", lambda batch: self.discriminator.generator_loss(self.draw(batch), batch)),
            Update("discriminator", lambda batch: self.discriminator.own_loss(batch["real"], batch)),
        ]
