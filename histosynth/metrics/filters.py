"""What several scores do to images first."""

import torch
from torch import Tensor
from torch.nn import functional as F


def gaussian_blur(images: Tensor, window: int, sigma: float) -> Tensor:
    """Each channel on its own, with no padding. It is fastest in channels-last order."""
    taps = torch.signal.windows.gaussian(window, std=sigma, device=images.device)
    channels = images.shape[1]
    kernel = (taps / taps.sum()).expand(channels, 1, 1, window)
    return F.conv2d(F.conv2d(images, kernel, groups=channels), kernel.transpose(2, 3), groups=channels)


def grey_levels(images: Tensor) -> Tensor:
    """From a uint8 RGB batch to one plane of whole BT.601 grey levels, 0 to 255, for each image."""
    red, green, blue = images.float().unbind(1)
    return (0.299 * red + 0.587 * green + 0.114 * blue).round()
