"""Adversarial losses and penalties, always in fp32."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F


def logistic_loss(logits: Tensor, real: bool) -> Tensor:
    """The non-saturating loss of calling these logits real, or fake."""
    return F.softplus(-logits.float() if real else logits.float()).mean()


def hinge_loss(logits: Tensor, real: bool) -> Tensor:
    """A discriminator's loss for not calling these logits real, or fake, by a margin of 1."""
    return (1 - logits.float() if real else 1 + logits.float()).relu().mean()


def r1_penalty(discriminator: Callable[[Tensor], Tensor], real: Tensor) -> Tensor:
    """The mean squared norm of the discriminator's gradient at real images (Mescheder et al. 2018).

    Use it in an `Update` with `fp32=True`: in fp16 a small penalty underflows to zero.
    """
    real = real.detach().requires_grad_()
    logits = discriminator(real)
    (gradient,) = torch.autograd.grad(logits.sum(), real, create_graph=True)
    # The zero term gives the last bias a gradient, which DDP waits for.
    return gradient.square().flatten(1).sum(1).mean() + 0 * logits.sum()
