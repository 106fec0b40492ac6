"""Random windows of retinas."""

import torch
from torch import Tensor


def random_windows(images: Tensor, side: int, each: int) -> Tensor:
    """`each` squares from every image, in the images' order."""
    side = min(side, images.shape[-1])
    # Drawn on the CPU, so that a GPU is not waited for. The spread reaches the rim often, and the black corners seldom.
    places = (1.1 * torch.rand(len(images), each, 2, device="cpu") - 0.05).clamp(0, 1) * (images.shape[-1] - side)
    windows = [
        image[:, top : top + side, left : left + side]
        for image, corners in zip(images, places.long().tolist(), strict=True)
        for top, left in corners
    ]
    return torch.stack(windows)
