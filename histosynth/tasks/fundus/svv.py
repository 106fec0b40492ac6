"""The layer that sharpens and varies vessels (SVV)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from histosynth.hardware import full_precision

TAU_RANGE = 0.2, 0.4
# A quarter of a Laplacian of Gaussian. Its centre is negative, so vessels come out as the low values.
_QUARTER = ((0, 0, 3, 2, 2), (0, 2, 3, 5, 5), (3, 3, 5, 3, 0), (2, 5, 3, -12, -23), (2, 5, 0, -23, -40))
_EPSILON = 1e-3


class SVV(nn.Module):
    """From vessel probabilities to a binary mask, which grows with each image's `tau`. It has no parameters."""

    kernel: Tensor

    def __init__(self) -> None:
        super().__init__()
        mirror = [0, 1, 2, 3, 4, 3, 2, 1, 0]
        kernel = torch.tensor([[float(_QUARTER[y][x]) for x in mirror] for y in mirror])
        self.register_buffer("kernel", kernel[None, None], persistent=False)

    def forward(self, chances: Tensor, tau: Tensor) -> Tensor:
        with full_precision(chances.device):
            response = F.conv2d(chances.float(), self.kernel, padding=4)
            variance, mean = torch.var_mean(response, (1, 2, 3), correction=0, keepdim=True)
            return (((response - mean) / (variance + _EPSILON).sqrt()).sigmoid() < tau.view(-1, 1, 1, 1)).float()
