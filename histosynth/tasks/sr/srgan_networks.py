"""The networks of SRGAN (Ledig et al. 2017, arXiv:1609.04802), written from its description."""

from torch import Tensor, nn

from histosynth.hardware import no_autocast


class _Residual(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


class _UncastLinear(nn.Linear):
    """Stays in fp32: for a small batch, casting 19 M weights and their gradient costs more than the product."""

    def forward(self, features: Tensor) -> Tensor:
        with no_autocast(features.device):
            return super().forward(features.float())


def _normalised_conv(inputs: int, outputs: int, stride: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)]


class SRResNet(nn.Module):
    """The generator, for a factor of 4: 1.55 M parameters at the published width of 64 with 16 blocks."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        body = [
            _Residual(*_normalised_conv(width, width), nn.PReLU(), *_normalised_conv(width, width))
            for _ in range(blocks)
        ]
        doublings = [
            nn.Sequential(nn.Conv2d(width, 4 * width, 3, padding=1), nn.PixelShuffle(2), nn.PReLU()) for _ in range(2)
        ]
        self.layers = nn.Sequential(
            nn.Conv2d(3, width, 9, padding=4),
            nn.PReLU(),
            _Residual(*body, *_normalised_conv(width, width)),
            *doublings,
            nn.Conv2d(width, 3, 9, padding=4),
        )

    def forward(self, low: Tensor) -> Tensor:
        return (self.layers(low).float().tanh() + 1) / 2


class Discriminator(nn.Sequential):
    """From images in [-1, 1] to a logit: 23.6 M parameters at the published width of 64."""

    def __init__(self, width: int) -> None:
        widths = [width * 2 ** (layer // 2) for layer in range(8)]
        layers: list[nn.Module] = [nn.Conv2d(3, width, 3, padding=1), nn.LeakyReLU(0.2, inplace=True)]
        for layer in range(1, 8):
            layers += _normalised_conv(widths[layer - 1], widths[layer], stride=1 + layer % 2)
            layers.append(nn.LeakyReLU(0.2, inplace=True))
        super().__init__(
            *layers,
            nn.AdaptiveAvgPool2d(6),
            nn.Flatten(),
            _UncastLinear(widths[-1] * 6 * 6, 16 * width),
            nn.LeakyReLU(0.2, inplace=True),
            nn.Linear(16 * width, 1),
        )
