"""SOAP (Vyas et al. 2024, arXiv:2409.11321): Adam, run in the eigenbasis of Shampoo's preconditioner."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

_LARGEST_SIDE = 1024  # A longer side of a weight matrix is left unrotated.
_LONGEST_WITHOUT_REFRESH = 150
_EPSILON = 1e-12


class Soap(Optimizer):
    """For small networks, where it needs several times fewer steps than Adam and costs little more.

    Weights of one shape are stacked and updated together; their state is kept with the first of them.
    """

    def __init__(self, weights: Iterable[nn.Parameter], lr: float, betas: tuple[float, float] = (0.9, 0.98)) -> None:
        super().__init__(weights, {"lr": lr, "betas": betas})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weight in group["params"]:
                by_shape[weight.shape].append(weight)
            for weights in by_shape.values():
                self._step_stack(weights, group)

    def _step_stack(self, weights: list[Tensor], group: dict[str, Any]) -> None:
        gradients = torch.stack([_rows(torch.zeros_like(w) if w.grad is None else w.grad) for w in weights])
        stacked_shape = gradients.shape
        gradients = gradients.flatten(2)
        state, (beta1, beta2) = self.state[weights[0]], group["betas"]
        if not state:
            state.update(count=0, refresh_at=1, mean=torch.zeros_like(gradients), square=torch.zeros_like(gradients))
            for side, length in (("left", gradients.shape[1]), ("right", gradients.shape[2])):
                if 1 < length <= _LARGEST_SIDE:
                    state[f"{side}_gram"] = gradients.new_zeros(len(weights), length, length)
        state["count"] = count = state["count"] + 1
        if refresh := count >= state["refresh_at"]:
            state["refresh_at"] = count + 1 + min(count // 3, _LONGEST_WITHOUT_REFRESH)
        for side, factor in (("left", gradients), ("right", gradients.mT)):
            if (gram := state.get(f"{side}_gram")) is not None:
                gram.baddbmm_(factor, factor.mT, beta=beta2, alpha=1 - beta2)
                if refresh:
                    _refresh_basis(state, side)
        state["square"].lerp_(_rotate(gradients, state).square(), 1 - beta2)
        direction = _rotate(state["mean"].lerp_(gradients, 1 - beta1), state) / (state["square"].sqrt() + _EPSILON)
        # Where the gradient has no component, this ratio is one rounding error over another, so it needs a bound.
        direction.mul_((1 - beta2**count) ** 0.5 / (1 - beta1**count)).clamp_(-2, 2)
        moves = _rotate(direction, state, back=True).reshape(stacked_shape).unbind()
        torch._foreach_add_([_rows(weight) for weight in weights], moves, alpha=-group["lr"])


def _rows(weight: Tensor) -> Tensor:
    """A view with one row per output, in the memory order of channels-last kernels."""
    return weight.movedim(1, -1) if weight.ndim > 1 else weight.view(1, -1)


def _rotate(matrices: Tensor, state: dict[str, Any], back: bool = False) -> Tensor:
    if (left := state.get("left")) is not None:
        matrices = (left if back else left.mT) @ matrices
    if (right := state.get("right")) is not None:
        matrices = matrices @ (right.mT if back else right)
    return matrices


def _refresh_basis(state: dict[str, Any], side: str) -> None:
    """Take the Gram matrix's eigenvectors as the new basis, and carry the second moments over to it."""
    basis = torch.linalg.eigh(state[f"{side}_gram"].nan_to_num(0, 0, 0))[1].contiguous()
    if side in state:
        shares = (state[side].mT @ basis).square()
        state["square"] = shares.mT @ state["square"] if side == "left" else state["square"] @ shares
    state[side] = basis
