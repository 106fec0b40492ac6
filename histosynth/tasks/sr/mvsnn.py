"""`sr/mvsnn`. The paper only names the method, so this is our reconstruction."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim import Optimizer

from data_modules.batches import Batch
from data_modules.errors import UserError, require_positive
from histosynth.nn.pixels import to_unit
from histosynth.tasks.sr.fitted import FittedSR
from histosynth.tasks.sr.luma import LumaBlocks
from histosynth.tasks.step import Update

_SIDE, _HIDDEN, _LLOYD_ROUNDS, _TOLERANCE, _WEIGHT_DECAY = 5, 64, 20, 1 / 255, 1e-5


class SupportNetwork(LumaBlocks):
    """Gaussian kernels on fixed centres feed a small network, beside a direct linear path."""

    centres: Tensor
    spread: Tensor
    kernel_width: Tensor

    def __init__(self, centres: int, scale: int) -> None:
        super().__init__(_SIDE, scale)
        self.register_buffer("centres", torch.zeros(centres, _SIDE**2))
        self.register_buffer("spread", torch.ones(()))
        self.register_buffer("kernel_width", torch.ones(()))
        self.hidden = nn.Linear(centres, _HIDDEN)
        self.last, self.direct = nn.Linear(_HIDDEN, scale**2), nn.Linear(_SIDE**2, scale**2)
        for weight in (*self.last.parameters(), *self.direct.parameters()):
            nn.init.zeros_(weight)

    def fit(self, patches: Tensor, targets: Tensor) -> None:
        """Place the centres by k-means."""
        if len(patches) < len(self.centres):
            raise UserError(f"{len(self.centres)} centres need as many patches. Raise --model.patches.")
        patches = patches - patches.mean(1, keepdim=True)
        self.spread.copy_(patches.std().clamp(min=1e-6))
        patches = patches / self.spread
        centres = patches[torch.randperm(len(patches), device=patches.device)[: len(self.centres)]]
        for _ in range(_LLOYD_ROUNDS):
            nearest = torch.cdist(patches, centres).argmin(1)
            counts = nearest.bincount(minlength=len(centres))[:, None]
            centres = torch.where(
                counts > 0, torch.zeros_like(centres).index_add_(0, nearest, patches) / counts, centres
            )
        self.centres.copy_(centres)
        self.kernel_width.copy_(F.pdist(centres).median().clamp(min=1e-3))

    def from_patches(self, patches: Tensor) -> Tensor:
        """Patches and results lie along the last axis."""
        x = (patches - patches.mean(-1, keepdim=True)) / self.spread
        squares = x.square().sum(-1, keepdim=True) - 2 * x @ self.centres.T + self.centres.square().sum(1)
        support = (squares / (-2 * self.kernel_width**2)).exp()
        return self.spread * (self.last(self.hidden(support).tanh()) + self.direct(x))

    def predict(self, luma: Tensor) -> Tensor:
        picks = torch.eye(_SIDE**2, device=luma.device).view(-1, 1, _SIDE, _SIDE)
        return self.from_patches(F.conv2d(luma, picks).movedim(1, -1)).movedim(-1, 1)


class MVSNN(FittedSR):
    """Our reconstruction: a support layer and a small network, trained on the loss of support vector regression.

    Args:
        patches: How many to place the centres on. Each step then learns from 64 fresh patches of each crop.
        centres: Of the support layer.
        lr: Adam's rate.
        scale: The factor.
    """

    generator: SupportNetwork

    def __init__(self, patches: int = 100_000, centres: int = 256, lr: float = 1e-3, scale: int = 4) -> None:
        super().__init__(patches)
        require_positive(centres=centres - 1, lr=lr, scale=scale)
        self.lr = lr
        self.set_generator(SupportNetwork(centres, scale))

    def build_optimizers(self) -> dict[str, Optimizer]:
        return {"generator": torch.optim.Adam(self.generator.parameters(), self.lr, weight_decay=_WEIGHT_DECAY)}

    def prepare(self, batch: Batch) -> Batch:
        patches, missed = self.generator.examples(to_unit(self.whole_blocks(batch["image"])))
        return {"patches": patches, "missed": missed}

    def updates(self, step: int) -> list[Update]:
        return [Update("generator", self._loss, fp32=True)]

    def _loss(self, batch: Batch) -> dict[str, Tensor]:
        errors = self.generator.from_patches(batch["patches"]) - batch["missed"]
        return {"support_vector": (errors.abs() - _TOLERANCE).relu().mean()}

    def protocol(self) -> dict[str, Any]:
        return super().protocol() | {"notice": "MVSNN is our reconstruction of a method that the paper only names."}
