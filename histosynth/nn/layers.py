"""Small parts that several networks share."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import parametrize

from histosynth.hardware import no_autocast


def he_conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, gain: float = 1.0) -> nn.Conv2d:
    """A padded convolution that keeps the variance through a leaky ReLU, times `gain`."""
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2)
    nn.init.kaiming_normal_(layer.weight, a=0.2).data.mul_(gain)
    nn.init.zeros_(layer.get_parameter("bias"))
    return layer


def enlarge(maps: Tensor) -> Tensor:
    """Bilinear, by 2, in the maps' own type. On a GPU, autocast would make it fp32."""
    with no_autocast(maps.device):
        return F.interpolate(maps, scale_factor=2, mode="bilinear")


@contextmanager
def spectral_norms_in_fp32(network: nn.Module) -> Iterator[None]:
    """Normalise the network's weights once, without autocast, for the pass inside this block."""
    with parametrize.cached():
        with no_autocast(next(network.parameters()).device):
            for layer in filter(parametrize.is_parametrized, network.modules()):
                _ = layer.weight
        yield
