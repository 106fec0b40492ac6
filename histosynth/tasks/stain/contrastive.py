"""`stain/fast`: one-sided contrastive translation, after CUT (Park et al. 2020, arXiv:2007.15651)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim import Optimizer

from data_modules.base import ImageDataModule
from data_modules.batches import Batch
from data_modules.errors import require_positive
from histosynth.hardware import no_autocast
from histosynth.metrics.stain_checks import glass_mask
from histosynth.nn.feature_discriminator import FeatureDiscriminator
from histosynth.nn.schedules import warm_then_root_decay
from histosynth.nn.soap import Soap
from histosynth.tasks.stain.base import StainTranslation
from histosynth.tasks.stain.local_generator import LocalTranslator
from histosynth.tasks.step import Update

_PATCHES, _TEMPERATURE, _HEAD_WIDTH, _WARMUP_STEPS, _GLASS_SIDE = 64, 0.07, 32, 20, 32
_DARKEST_GLASS, _LUMEN_WEIGHT = 0.85, 4


class ContrastiveTranslator(StainTranslation):
    """One local generator against a discriminator on frozen features. Three losses keep the tissue as it is.

    Args:
        width: Channels of the generator at full size.
        blocks: Its residual blocks at a quarter of the size.
        contrastive_weight: Weight of matching each output patch to its own input patch among others of the image.
        structure_weight: Weight of each image's shortfall from `least_correlation`.
        least_correlation: The correlation of brightness with the input that every output should keep.
        glass_weight: Weight of leaving blank glass as it is.
        backbone: The timm model whose features the discriminator reads.
        backbone_weights: Its weights file, or `random` for tests. Null downloads them.
        feature_channels: The widths of the backbone's maps to use, from stride 4 on.
        lr: The peak rate of all networks.
        decay_after: From this step on, the rate falls with the square root of the step. Null keeps it constant.
        colours: Filled in from the data.
    """

    generator: LocalTranslator

    def __init__(
        self,
        width: int = 32,
        blocks: int = 4,
        contrastive_weight: float = 0.3,
        structure_weight: float = 20,
        least_correlation: float = 0.85,
        glass_weight: float = 10,
        backbone: str = "resnet18.a1_in1k",
        backbone_weights: str | None = None,
        feature_channels: tuple[int, ...] = (64, 128, 256),
        lr: float = 1e-3,
        decay_after: int | None = 500,
        colours: dict[str, list[list[float]]] | None = None,
    ) -> None:
        super().__init__(colours)
        require_positive(width=width, blocks=blocks, lr=lr, decay_after=decay_after)
        self.contrastive_weight, self.glass_weight = contrastive_weight, glass_weight
        self.structure_weight, self.least_correlation = structure_weight, least_correlation
        self.lr, self.decay_after, self.training_features = lr, decay_after, backbone
        self.set_generator(LocalTranslator(width, blocks), average_power=7)
        # Built here, not from the first batch, so that DDP and checkpoints know them.
        self.patch_heads = nn.ModuleList(
            nn.Sequential(nn.Linear(channels, _HEAD_WIDTH), nn.ReLU(), nn.Linear(_HEAD_WIDTH, _HEAD_WIDTH))
            for channels in self.generator.widths
        )
        self.discriminator = FeatureDiscriminator(backbone, backbone_weights, feature_channels, width=64)

    def load_for_training(self, data: ImageDataModule) -> None:
        super().load_for_training(data)
        self.discriminator.calibrate(2 * self.prepare(batch)["target"] - 1 for batch in data.training_batches())

    def build_optimizers(self) -> dict[str, Optimizer]:
        return {
            "generator": Soap(
                [*self.generator.parameters(), *self.patch_heads.parameters()], self.lr, betas=(0.5, 0.99)
            ),
            "discriminator": self.adam(self.discriminator.parameters(), self.lr, (0.0, 0.99)),
        }

    def rate_factor(self, step: int) -> float:
        return warm_then_root_decay(step, _WARMUP_STEPS, self.decay_after)

    def updates(self, step: int) -> list[Update]:
        return [
            Update("generator", self._generator_loss),
            Update("discriminator", lambda batch: self.discriminator.own_loss(2 * batch["target"] - 1, batch)),
        ]

    def _generator_loss(self, batch: Batch) -> dict[str, Tensor]:
        source = batch["source"]
        encoded = self.generator.encode(source)
        fake = self.generator.decode(source, encoded)
        return self.discriminator.generator_loss(2 * fake - 1, batch) | {
            "contrastive": self.contrastive_weight * self._patch_nce(encoded, self.generator.encode(fake)),
            "structure": self.structure_weight * self._lost_correlation(source, fake),
            "glass": self.glass_weight * self._glass_change(source, fake),
        }

    def _patch_nce(self, inputs: list[Tensor], outputs: list[Tensor]) -> Tensor:
        losses = []
        for head, before, after in zip(self.patch_heads, inputs, outputs, strict=True):
            places = torch.randperm(before.shape[2] * before.shape[3], device=before.device)[:_PATCHES]
            keys, queries = (
                F.normalize(head(maps.permute(0, 2, 3, 1).flatten(1, 2).index_select(1, places)).float(), dim=2)
                for maps in (before, after)
            )
            with no_autocast(keys.device):
                losses.append(-(queries @ keys.detach().mT / _TEMPERATURE).log_softmax(2).diagonal(0, 1, 2).mean())
        return torch.stack(losses).mean()

    def _lost_correlation(self, source: Tensor, fake: Tensor) -> Tensor:
        before, after = (grey - grey.mean(1, keepdim=True) for grey in (x.mean(1).flatten(1) for x in (source, fake)))
        spread_before, spread_after = (grey.square().mean(1) for grey in (before, after))
        correlation = (before * after).mean(1) / (spread_before * spread_after + 1e-10).sqrt()
        has_structure = spread_before > 0.02**2
        return ((self.least_correlation - correlation).relu() * has_structure).mean()

    def _glass_change(self, source: Tensor, fake: Tensor) -> Tensor:
        """On the images' own lumens, where the discriminator would reward painted cells, and on plain glass."""
        lumens, device = glass_mask(source), source.device
        in_lumens = ((fake - source).abs() * lumens).mean() / lumens.mean().clamp(min=0.02)
        level = _DARKEST_GLASS + (1 - _DARKEST_GLASS) * torch.rand(2, 1, 1, 1, device=device)
        tint, noise = torch.randn(2, 1, 1, 3, device=device), torch.randn(2, _GLASS_SIDE, _GLASS_SIDE, 3, device=device)
        glass = (level + 0.008 * tint + 0.003 * noise).clamp(max=1).permute(0, 3, 1, 2)
        return _LUMEN_WEIGHT * in_lumens + F.l1_loss(self.generator(glass), glass)
