"""Tasks that draw images from noise."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from data_modules.batches import Batch
from histosynth.nn.pixels import from_signed
from histosynth.tasks.base import Task

_BLOCK_PIXELS, _LARGEST_BLOCK = 2**18, 16
_LATENT, _LABEL = range(2)


class Sampler(Task):
    """Sample number n of a seed is always the same image, whichever others are drawn with it.

    The generator has a `latent_size`, and maps standard normal latents (which hold all its noise), class indices or
    None, and a truncation to images in [-1, 1].
    """

    monitor = ("fid", "min")

    def __init__(self, size: int, class_counts: dict[str, int] | None = None) -> None:
        super().__init__()
        self.size, self.classes = size, sorted(class_counts or ())
        self._class_bounds = np.cumsum([(class_counts or {})[name] for name in self.classes])

    @property
    def block(self) -> int:
        """How many samples to draw at once."""
        return max(1, min(_LARGEST_BLOCK, _BLOCK_PIXELS // self.size**2))

    @property
    def latent_size(self) -> int:
        return self.generator.latent_size  # type: ignore[return-value]

    def sample_latents(self, numbers: Iterable[int], seed: int = 0) -> Tensor:
        # NumPy, because torch's CPU generator keeps only 32 bits of a seed, and a large set would hold repeats.
        streams = (np.random.default_rng([seed, _LATENT, number]) for number in numbers)
        return torch.from_numpy(np.stack([stream.standard_normal(self.latent_size, np.float32) for stream in streams]))

    def sample_labels(self, numbers: Iterable[int], seed: int = 0) -> Tensor:
        """Class indices in the training set's proportions."""
        draws = [np.random.default_rng([seed, _LABEL, number]).integers(self._class_bounds[-1]) for number in numbers]
        return torch.from_numpy(np.searchsorted(self._class_bounds, draws, side="right"))

    def sample(self, numbers: Sequence[int]) -> Tensor:
        """The uint8 samples that are scored."""
        labels = self.sample_labels(numbers).to(self.device) if self.classes else None
        return from_signed(self.final_generator(self.sample_latents(numbers).to(self.device), labels, 1.0))

    def outputs(self, batch: Batch) -> dict[str, Tensor]:
        return {}

    def preview(self, batch: Batch) -> dict[str, Tensor]:
        real = batch["image"][:, :3]
        rows = {}
        for row in range(max(3, min(len(self.classes), 8))):
            latents = self.sample_latents(range(row * len(real), (row + 1) * len(real))).to(self.device)
            index = row % len(self.classes) if self.classes else None
            labels = None if index is None else torch.full((len(real),), index, device=self.device)
            name = f"samples {row + 1}" + ("" if index is None else f", class {self.classes[index]}")
            rows[name] = from_signed(self.final_generator(latents, labels, 1.0))
        return rows | {"real": real}
