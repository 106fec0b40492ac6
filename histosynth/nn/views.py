"""Differentiable augmentation (Zhao et al. 2020): what the discriminator sees of real and generated images alike."""

import torch
from torch import Tensor
from torch.nn import functional as F

from histosynth.nn.layers import enlarge

VIEWS = 2
_SHIFT = 4


def random_views(images: Tensor, colour: float) -> tuple[Tensor, Tensor]:
    """Shift half of the images and magnify a quarter of each of the others. Return them, and which view each is.

    ImageNet networks barely see single pixels, so without the magnified view a generator may fill them with hatching.

    Args:
        colour: Strength of random changes in brightness and saturation, which slow overfitting on small sets.
    """
    count, side = len(images), images.shape[-1]
    half = side // 2
    # Drawn on the CPU, so that a GPU is not waited for.
    coin, *places = torch.rand(5, device="cpu").tolist()
    y, x = (int(place * (2 * _SHIFT + 1)) for place in places[:2])
    top, left = (min(side - half, max(0, int((1.5 * place - 0.25) * (side - half)))) for place in places[2:])
    plain = (count + round(coin)) // 2
    shifted = F.pad(images[:plain], [_SHIFT] * 4, "reflect")[..., y : y + 2 * half, x : x + 2 * half]
    views = torch.cat([shifted, enlarge(images[plain:, :, top : top + half, left : left + half])])
    if colour:
        brightness, saturation = colour * (torch.rand(2, count, 1, 1, 1, device=images.device) - 0.5)
        views = views + brightness + 2 * saturation * (views - views.mean(1, keepdim=True))
    return views.contiguous(memory_format=torch.channels_last), (
        torch.arange(count, device=images.device) >= plain
    ).long()
