"""A pool of earlier fakes for a discriminator (Shrivastava et al. 2017)."""

import torch
from torch import Tensor


class HistoryPool:
    """Once it is full, each new image is swapped for a random stored one half of the time."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.images: list[Tensor] = []  # In fp16, which halves a checkpoint's share.

    def exchange(self, fakes: Tensor) -> Tensor:
        chosen = []
        for fake, (coin, place) in zip(fakes.detach(), torch.rand(len(fakes), 2, device="cpu").tolist(), strict=True):
            if len(self.images) < self.size:
                self.images.append(fake.half())
            elif self.size and coin < 0.5:
                at = int(place * self.size)
                if self.images[at].shape == fake.shape:  # It is not, if a resumed run changed its crop.
                    fake, self.images[at] = self.images[at].to(fake), fake.half()
                else:
                    self.images[at] = fake.half()
            chosen.append(fake)
        return torch.stack(chosen).contiguous(memory_format=torch.channels_last)
