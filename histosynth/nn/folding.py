"""Folding batch norm into the convolution before it, in a frozen network."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights


@torch.no_grad()
def fold_batch_norm(network: nn.Module, example: Tensor) -> nn.Module:
    """An equivalent, faster network. The pairs are found by running `example`, and the result is checked on it."""
    if not any(isinstance(module, nn.BatchNorm2d) for module in network.modules()):
        return network
    folded = copy.deepcopy(network)
    pairs: dict[str, nn.Conv2d] = {}
    latest: list[Any] = [None, None]

    def note_output(conv: nn.Module, inputs: Any, output: Tensor) -> None:
        latest[:] = conv, output

    def note_input(norm: nn.Module, inputs: tuple[Tensor]) -> None:
        if inputs[0] is latest[1]:
            pairs[names[norm]] = latest[0]

    names = {module: name for name, module in folded.named_modules()}
    hooks = [module.register_forward_hook(note_output) for module in names if type(module) is nn.Conv2d]
    hooks += [module.register_forward_pre_hook(note_input) for module in names if isinstance(module, nn.BatchNorm2d)]
    expected = _joined(folded(example))
    for hook in hooks:
        hook.remove()
    for name, conv in pairs.items():
        norm: Any = folded.get_submodule(name)
        statistics = norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        conv.weight, conv.bias = fuse_conv_bn_weights(conv.weight, conv.bias, *statistics)
        folded.set_submodule(name, getattr(norm, "act", nn.Identity()))  # timm's norms carry their activation.
    # They differ if a convolution's output also bypasses its norm.
    return folded if (_joined(folded(example)) - expected).norm() <= 1e-4 * expected.norm() else network


def _joined(outputs: Any) -> Tensor:
    return torch.cat([output.flatten() for output in ([outputs] if isinstance(outputs, Tensor) else outputs)])
