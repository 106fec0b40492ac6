"""SRGAN's optional content loss."""

from functools import partial

from torch import Tensor, nn
from torch.nn import functional as F

from histosynth.nn.pretrained import Frozen, ImageNetInput, timm_network

_THROUGH_RELU_5_4 = 36


class PerceptualLoss(nn.Module):
    """The mean squared difference of VGG-19 features, after the fourth ReLU of block 5, for images in [-1, 1]."""

    def __init__(self, weights: str | None) -> None:
        super().__init__()
        self.features = Frozen(partial(_vgg_features, weights))

    def forward(self, generated: Tensor, real: Tensor) -> Tensor:
        return F.mse_loss(self.features(generated).float(), self.features(real).float())


def _vgg_features(weights: str | None) -> nn.Module:
    layers = list(timm_network("vgg19.tv_in1k", weights).get_submodule("features").children())
    return nn.Sequential(ImageNetInput(), *layers[:_THROUGH_RELU_5_4])
