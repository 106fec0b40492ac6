"""Attention-enhanced xAI-CycleGAN (Sloboda et al. 2024, doi:10.3390/jimaging10020032)."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim import NAdam, Optimizer

from data_modules.batches import Batch
from data_modules.errors import require_positive
from histosynth.tasks.stain.layers import PatchDiscriminator
from histosynth.tasks.stain.two_way import DIRECTIONS, TwoWayTranslation, least_squares
from histosynth.tasks.stain.xai_generator import Pass, XAIGenerator, standardise
from histosynth.tasks.step import Update

_SHARES = {"plain": 0.3, "masked": 0.7}
_ADVERSARIAL, _CYCLE, _IDENTITY, _MASK_NOISE = 1.5, 10, 3, 0.02


def saliency(scores: Tensor, images: Tensor) -> Tensor:
    """The signed gradient of each image's largest score, as a constant."""
    return torch.autograd.grad(scores.flatten(1).max(1)[0].sum(), images, retain_graph=True)[0]


class XAICycleGAN(TwoWayTranslation):
    """A CycleGAN in Lab space whose discriminators' saliency steers the generators' masks and gradients.

    Args:
        width: Channels of the first wide layer of every network.
        blocks: Residual blocks of each generator.
        attention: Off replaces the two attention merges by sums.
        context_weight: Weight of the context loss; 0 is that ablation.
        explanation: Off leaves saliency out of the masks and the gradients.
        bilateral: The joint bilateral blur of the output.
        unsharp: The unsharp mask of the output.
        gate_exponent: How soon a weak discriminator's saliency is ignored.
        elu_alpha: Of the upsampling layers. The published value is negative.
        lr: The generators' rate. Runs of a few thousand steps need about 2e-4 for both.
        discriminator_lr: The discriminators'.
        pool_size: Earlier fakes kept for each discriminator.
        decay_from: The step from which the rates fall linearly. Null keeps them constant, as published.
        decay_steps: How long they take to fall to a hundredth.
        colours: Filled in from the data.
    """

    def __init__(
        self,
        width: int = 32,
        blocks: int = 8,
        attention: bool = True,
        context_weight: float = 5,
        explanation: bool = True,
        bilateral: bool = True,
        unsharp: bool = True,
        gate_exponent: float = 0.5,
        elu_alpha: float = -1.7288,
        lr: float = 1e-5,
        discriminator_lr: float = 5e-7,
        pool_size: int = 50,
        decay_from: int | None = None,
        decay_steps: int = 100_000,
        colours: dict[str, list[list[float]]] | None = None,
    ) -> None:
        super().__init__(colours, pool_size, decay_from, decay_steps)
        require_positive(
            width=width, blocks=blocks, lr=lr, discriminator_lr=discriminator_lr, gate_exponent=gate_exponent
        )
        self.context_weight, self.explanation, self.gate_exponent = context_weight, explanation, gate_exponent
        self.lr, self.discriminator_lr = lr, discriminator_lr
        build = partial(XAIGenerator, width, blocks, attention, bilateral, unsharp, elu_alpha)
        self.set_generator(build())
        self.reverse_generator = build()
        names = [f"{domain}_{kind}" for domain, _ in DIRECTIONS for kind in _SHARES]
        self.discriminators = nn.ModuleDict({name: PatchDiscriminator(width) for name in names})

    def build_optimizers(self) -> dict[str, Optimizer]:
        nadam = partial(NAdam, betas=(0.5, 0.999), weight_decay=1e-3, decoupled_weight_decay=True, foreach=True)
        optimizers: dict[str, Optimizer] = {"generators": nadam(self.generator_weights(), self.lr)}
        for domain, _ in DIRECTIONS:
            weights = [weight for kind in _SHARES for weight in self.discriminators[f"{domain}_{kind}"].parameters()]
            optimizers[domain] = nadam(weights, self.discriminator_lr)
        return optimizers

    def prepare(self, batch: Batch) -> Batch:
        return {domain: standardise(images) for domain, images in super().prepare(batch).items()}

    def updates(self, step: int) -> list[Update]:
        judges = [Update(domain, partial(self._discriminator_loss, domain, other)) for domain, other in DIRECTIONS]
        return [Update("generators", self._generator_loss), *judges]

    def gate(self, real_scores: Tensor, fake_scores: Tensor) -> Tensor:
        """1 for a perfect discriminator, and 0 for one whose loss has reached 0.5."""
        twice_loss = least_squares(real_scores, real=True) + least_squares(fake_scores, real=False)
        return (1 - twice_loss.detach()).clamp(min=0) ** self.gate_exponent

    def _generator_loss(self, batch: Batch) -> dict[str, Tensor]:
        masks = {domain: 1 + _MASK_NOISE * torch.randn_like(batch[domain]) for domain, _ in DIRECTIONS}
        first = {start: self.towards(end).run(batch[start], masks[start]) for start, end in DIRECTIONS}
        gates = {}
        for start, end in DIRECTIONS:
            batch[f"fake {end}"], batch[f"mask {start}"] = first[start].image.detach(), masks[start]
            if self.explanation:
                gates[end], batch[f"mask {start}"] = self._explain(end, batch, masks[end], masks[start])
        losses: dict[str, Tensor] = {}
        for start, end in DIRECTIONS:
            # Three passes towards `end` in one call: the better-masked one, the other cycle's way home, identity.
            better, other_better = batch[f"mask {start}"], batch[f"mask {end}"]
            images = torch.cat([batch[start], first[end].image, batch[end]])
            passes: Pass = self.towards(end).run(images, torch.cat([better, masks[end], other_better]))
            translated, returned, unchanged = passes.image.chunk(3)
            error = returned - batch[end]
            cycle = (
                _SHARES["plain"] * (other_better * error).abs() + _SHARES["masked"] * ((1 - other_better) * error).abs()
            )
            codes = (
                (first[end].encoding, passes.transformed.chunk(3)[1]),
                (first[end].transformed, passes.encoding.chunk(3)[1]),
            )
            context = [F.huber_loss(there.float(), back.float()) for there, back in codes]
            losses |= {
                f"adversarial_{end}": _ADVERSARIAL
                * self._adversarial(end, translated, better, passes.raw, gates.get(end)),
                f"cycle_{end}": _CYCLE * cycle.mean(),
                f"identity_{end}": _IDENTITY * F.l1_loss(unchanged, batch[end]),
                f"context_{end}": self.context_weight * (context[0] + context[1]) / 2,
            }
        return losses

    def _explain(
        self, domain: str, batch: Batch, real_mask: Tensor, fake_mask: Tensor
    ) -> tuple[dict[str, Tensor], Tensor]:
        """Both discriminators' gates, and the fake's mask with the masked discriminator's saliency added."""
        plain, masked = (self.discriminators[f"{domain}_{kind}"] for kind in _SHARES)
        real, fake = batch[domain], batch[f"fake {domain}"]
        seen = (fake_mask * fake).requires_grad_()
        scores = masked(seen)
        gates = {
            "plain": self.gate(*plain(torch.cat([real, fake])).chunk(2)),
            "masked": self.gate(masked(real_mask * real), scores),
        }
        return gates, fake_mask + gates["masked"] * saliency(scores, seen)

    def _adversarial(
        self, domain: str, fake: Tensor, mask: Tensor, raw: Tensor, gates: dict[str, Tensor] | None
    ) -> Tensor:
        """The adversarial term. With `gates`, saliency also scales the gradient at the first images of `raw`."""
        seen = {"plain": fake, "masked": mask * fake}
        scores = {kind: self.discriminators[f"{domain}_{kind}"](images) for kind, images in seen.items()}
        if gates:
            maps = [share * gates[kind] * saliency(scores[kind], seen[kind]) for kind, share in _SHARES.items()]
            scale = torch.cat([1 + (maps[0] + maps[1]) / 2, torch.ones_like(raw[len(fake) :])])
            raw.register_hook(scale.mul)
        return torch.stack([share * least_squares(scores[kind], real=True) for kind, share in _SHARES.items()]).sum()

    def _discriminator_loss(self, domain: str, other: str, batch: Batch) -> dict[str, Tensor]:
        real, fake = batch[domain], batch[f"fake {domain}"]
        pairs = {"plain": (real, fake), "masked": (batch[f"mask {domain}"] * real, batch[f"mask {other}"] * fake)}
        names = {kind: f"{domain}_{kind}" for kind in _SHARES}
        return {
            f"discriminator_{name}": _SHARES[kind]
            * self.discriminator_loss(name, self.discriminators[name], *pairs[kind])
            for kind, name in names.items()
        }
