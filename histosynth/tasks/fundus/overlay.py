"""Masks drawn on their photographs."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional as F

_COLOURS = {"vessels": (0, 255, 200), "discs": (40, 90, 255)}


def overlay(images: Tensor, masks: Mapping[str, Tensor]) -> Tensor:
    """Tint the vessels and outline the disc. `masks` holds a boolean plane for each uint8 image."""
    drawn, rim = images.float(), 1 + images.shape[-1] // 256
    for kind, mask in masks.items():
        cover = mask[:, None].float()
        cover = 0.55 * cover if kind == "vessels" else F.max_pool2d(cover, 2 * rim + 1, 1, rim) - cover
        drawn = drawn.lerp(drawn.new_tensor(_COLOURS[kind]).view(3, 1, 1), cover)
    return drawn.round().to(torch.uint8)
