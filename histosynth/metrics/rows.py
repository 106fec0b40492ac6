"""Gathering one row of numbers per image from any number of ranks."""

import torch
from torch import Tensor
from torchmetrics import Metric


class ImageRows(Metric):
    """A table in which each rank fills the rows of its own images.

    Summing the ranks' tables gives the same rows in the same order however the images were shared out, even if a rank
    had none.
    """

    full_state_update = False
    rows: Tensor
    filled: Tensor

    def __init__(self, images: int, columns: int) -> None:
        super().__init__(compute_with_cache=False)
        self.add_state("rows", torch.zeros(images, columns), "sum")
        self.add_state("filled", torch.zeros(images), "sum")
        self._update_count = 1  # A rank with no images is no reason for a warning.

    def update(self, positions: Tensor, rows: Tensor) -> None:
        self.rows[positions] = rows.float()
        self.filled[positions] = 1

    def compute(self) -> Tensor:
        """The filled rows. Every rank must call this."""
        return self.rows[self.filled > 0]

    def gather(self) -> Tensor:
        """`compute`, keeping both dimensions: torchmetrics squeezes a table of one number."""
        return self.compute().reshape(-1, self.rows.shape[1])
