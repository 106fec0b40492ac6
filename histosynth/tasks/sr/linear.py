"""`sr/regression` and `sr/pca`: linear maps of a neighbourhood, each stored as one convolution."""

import torch
from torch import Tensor
from torch.nn import functional as F

from data_modules.errors import UserError, require_positive
from histosynth.tasks.sr.fitted import FittedSR
from histosynth.tasks.sr.luma import LumaBlocks

_SIDE = 7


class LinearBlocks(LumaBlocks):
    """Ridge regression, with an intercept, on linear features of the neighbourhood."""

    kernel: Tensor
    bias: Tensor

    def __init__(self, scale: int, penalty: float) -> None:
        super().__init__(_SIDE, scale)
        self.penalty = penalty
        self.register_buffer("kernel", torch.zeros(scale**2, 1, _SIDE, _SIDE))
        self.register_buffer("bias", torch.zeros(scale**2))

    def basis(self, patches: Tensor) -> Tensor:
        """The features' filters, as columns."""
        raise NotImplementedError

    def fit(self, patches: Tensor, targets: Tensor) -> None:
        patches, targets = patches.double(), targets.double()
        basis = self.basis(patches)
        features = (patches - patches.mean(0)) @ basis
        gram = features.T @ features
        gram.diagonal().add_(self.penalty * gram.diagonal().mean() + 1e-12)
        weights = basis @ torch.linalg.solve(gram, features.T @ targets)
        self.kernel.copy_(weights.T.reshape(self.kernel.shape))
        self.bias.copy_(targets.mean(0) - patches.mean(0) @ weights)

    def predict(self, luma: Tensor) -> Tensor:
        return F.conv2d(luma, self.kernel, self.bias)


class _LaplaceBlocks(LinearBlocks):
    def basis(self, patches: Tensor) -> Tensor:
        masks = patches.new_zeros(4, 1, 3, 3)
        for mask, (y, x) in zip(masks[:, 0], ((0, 1), (1, 1), (1, 0), (1, -1)), strict=True):
            mask[1 - y, 1 - x], mask[1, 1], mask[1 + y, 1 + x] = 1, -2, 1
        return F.conv2d(torch.eye(_SIDE**2).to(masks).view(-1, 1, _SIDE, _SIDE), masks).flatten(1)


class _PrincipalBlocks(LinearBlocks):
    def __init__(self, scale: int, components: int) -> None:
        super().__init__(scale, penalty=0)
        self.components = components

    def basis(self, patches: Tensor) -> Tensor:
        without_mean = torch.eye(_SIDE**2).to(patches) - 1 / _SIDE**2
        return without_mean @ torch.linalg.eigh((patches @ without_mean).T.cov(correction=0))[1][:, -self.components :]


class Regression(FittedSR):
    """Ridge regression on second derivatives in four directions, over a 5x5 neighbourhood.

    Args:
        patches: How many to fit on.
        penalty: As a share of the mean diagonal of the Gram matrix.
        scale: The factor.
    """

    def __init__(self, patches: int = 100_000, penalty: float = 1e-4, scale: int = 4) -> None:
        super().__init__(patches)
        require_positive(penalty=penalty, scale=scale)
        self.set_generator(_LaplaceBlocks(scale, penalty))


class PCA(FittedSR):
    """Least squares on the leading principal components of 7x7 patches less their mean.

    Args:
        patches: How many to fit on.
        components: How many to keep, up to 48.
        scale: The factor.
    """

    def __init__(self, patches: int = 100_000, components: int = 24, scale: int = 4) -> None:
        super().__init__(patches)
        require_positive(scale=scale)
        if not 0 < components < _SIDE**2:
            raise UserError(f"components must lie between 1 and {_SIDE**2 - 1}, not {components}.")
        self.set_generator(_PrincipalBlocks(scale, components))
