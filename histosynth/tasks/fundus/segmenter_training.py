"""Training examples and losses for vessel and disc networks. Examples are RGB, the mask and the field, in [0, 1]."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from data_modules.fundus.base import CHANNELS
from histosynth.hardware import no_autocast
from histosynth.nn.pixels import to_unit
from histosynth.tasks.fundus.crops import random_windows
from histosynth.tasks.fundus.segmenter_network import DISC_SIDE, for_discs

_VESSEL_WEIGHT = 1.6  # Leans towards keeping a faint vessel, so that trees stay connected.


def vessel_examples(retinas: Tensor, side: int, each: int) -> Tensor:
    """Turned, scaled and tinted windows of a uint8 batch. Most are reduced, as a wider camera would show them."""
    side = min(side, retinas.shape[-1])
    windows = to_unit(
        random_windows(retinas, side * 3 // 2, each)[:, [0, 1, 2, CHANNELS["vessels"], CHANNELS["field"]]]
    )
    return _varied(windows, side, zooms=(0.85 * side / windows.shape[-1], 1.6 * side / windows.shape[-1]), shift=0)


def disc_examples(retinas: Tensor, each: int) -> Tensor:
    """The same for whole retinas. Most are enlarged and shifted, as a narrower camera would show them."""
    stride = max(1, retinas.shape[-1] // (2 * DISC_SIDE))
    small = for_discs(to_unit(retinas[..., ::stride, ::stride][:, [0, 1, 2, CHANNELS["discs"], CHANNELS["field"]]]))
    examples = _varied(small.repeat_interleave(each, 0), DISC_SIDE, zooms=(0.55, 1.2), shift=0.7)
    # Uneven light, so that the brightest place is not always the disc.
    strength, light = (
        draw(len(examples), 1, n, n, device=small.device) for draw, n in ((torch.rand, 1), (torch.randn, 5))
    )
    light = F.interpolate(0.6 * strength * light, (DISC_SIDE, DISC_SIDE), mode="bicubic").exp()
    return torch.cat([(examples[:, :3] * light).clamp(max=1), examples[:, 3:]], dim=1)


def vessel_loss(network: nn.Module, examples: Tensor) -> Tensor:
    """Cross-entropy inside the field."""
    logits, (truth, field) = network(examples[:, :3]), examples[:, 3:].split(1, dim=1)
    return F.binary_cross_entropy_with_logits(logits, truth, field, pos_weight=truth.new_full((), _VESSEL_WEIGHT))


def disc_loss(network: nn.Module, examples: Tensor) -> Tensor:
    """Cross-entropy, and the Dice loss, since a disc is a small part of the picture."""
    logits, truth = network(examples[:, :3]), examples[:, 3:4]
    chances = logits.sigmoid()
    dice = (2 * (chances * truth).sum((1, 2, 3)) + 10) / ((chances + truth).sum((1, 2, 3)) + 10)
    return 5 * F.binary_cross_entropy_with_logits(logits, truth) + 1 - dice.mean()


def _varied(examples: Tensor, side: int, zooms: tuple[float, float], shift: float) -> Tensor:
    count, device = len(examples), examples.device
    angle, zoom, x, y = torch.rand(4, count, device=device)
    zoom = zooms[0] * (zooms[1] / zooms[0]) ** zoom
    cos, sin = zoom * (2 * math.pi * angle).cos(), zoom * (2 * math.pi * angle).sin()
    x, y = ((2 * part - 1) * shift * (1.3 - zoom) for part in (x, y))
    with no_autocast(device):
        grid = F.affine_grid(torch.stack([cos, -sin, x, sin, cos, y], 1).view(-1, 2, 3), [count, 1, side, side], False)
        colours, masks = F.grid_sample(examples, grid, align_corners=False).split([3, 2], dim=1)
    gamma, gain = 0.2 * (torch.randn(2, count, 1, 1, 1, device=device) + torch.randn(2, count, 3, 1, 1, device=device))
    noise = 0.008 * torch.rand(count, 1, 1, 1, device=device) * torch.randn_like(colours[:, :1])
    colours = (colours ** (gamma - 0.1).exp() * gain.exp() + noise).clamp(1e-3, 1) * (masks[:, 1:] > 0)
    return torch.cat([colours, masks], dim=1)
