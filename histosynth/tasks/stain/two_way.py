"""What the cycle-consistent models share."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from data_modules.errors import require_positive
from histosynth.tasks.stain.base import StainTranslation
from histosynth.tasks.stain.history import HistoryPool

DIRECTIONS = (("source", "target"), ("target", "source"))


def least_squares(scores: Tensor, real: bool) -> Tensor:
    """The loss of calling these scores real, or fake."""
    return (scores.float() - float(real)).square().mean()


class TwoWayTranslation(StainTranslation):
    """Two generators, least-squares discriminators that each have a history pool, and an optional linear decay."""

    def __init__(
        self, colours: dict[str, list[list[float]]] | None, pool_size: int, decay_from: int | None, decay_steps: int
    ) -> None:
        super().__init__(colours)
        require_positive(decay_steps=decay_steps)
        self.pool_size, self.decay_from, self.decay_steps = pool_size, decay_from, decay_steps
        self.pools: dict[str, HistoryPool] = defaultdict(self._new_pool)

    def _new_pool(self) -> HistoryPool:
        return HistoryPool(self.pool_size)

    def towards(self, domain: str) -> Any:
        """The generator that makes images of this domain."""
        return self.generator if domain == "target" else self.reverse_generator

    def generator_weights(self) -> list[nn.Parameter]:
        return [weight for domain in ("target", "source") for weight in self.towards(domain).parameters()]

    def discriminator_loss(self, name: str, discriminator: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
        """Half the sum of the real and the fake term, with the fakes passed through the pool of this name."""
        real_scores, fake_scores = discriminator(torch.cat([real, self.pools[name].exchange(fake)])).chunk(2)
        return (least_squares(real_scores, real=True) + least_squares(fake_scores, real=False)) / 2

    def rate_factor(self, step: int) -> float:
        return 1 if self.decay_from is None else min(1, max(0.01, 1 - (step - self.decay_from) / self.decay_steps))

    def rank_state(self) -> dict[str, Any]:
        return {name: [image.cpu() for image in pool.images] for name, pool in self.pools.items()}

    def load_rank_state(self, state: dict[str, Any]) -> None:
        for name, images in state.items():
            self.pools[name].images = images[: self.pool_size]
