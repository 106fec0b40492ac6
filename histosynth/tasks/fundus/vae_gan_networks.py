"""The networks of `fundus/vae_gan`. At 256 px and width 32 they are the published ones."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from histosynth.tasks.fundus.base import RetinaGenerator
from histosynth.tasks.fundus.svv import SVV, TAU_RANGE


def _widths(size: int, width: int) -> list[int]:
    """One for each halving, down to a single pixel."""
    return [width * 2 ** min(level, 3) for level in range(size.bit_length() - 1)]


def _unit(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dropout: bool = False) -> list[nn.Module]:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)  # The norm would cancel a bias.
    return [conv, nn.BatchNorm2d(outputs), nn.LeakyReLU(0.2, inplace=True), *([nn.Dropout(0.5)] if dropout else [])]


class Encoder(nn.Module):
    """From a mask to the mean and the log variance of its code."""

    def __init__(self, size: int, width: int, latent: int) -> None:
        super().__init__()
        *widths, last = _widths(size, width)
        layers: list[nn.Module] = []
        for block, (inputs, outputs) in enumerate(itertools.pairwise([1, *widths])):
            dropout = block >= len(widths) - 3
            layers += [*_unit(inputs, outputs, stride=2, dropout=dropout), *_unit(outputs, outputs, dropout=dropout)]
        self.layers = nn.Sequential(*layers, *_unit(widths[-1], last, kernel=2), nn.Flatten())
        self.mean, self.log_variance = nn.Linear(last, latent), nn.Linear(last, latent)

    def forward(self, masks: Tensor) -> tuple[Tensor, Tensor]:
        features = self.layers(masks)
        return self.mean(features).float(), self.log_variance(features).float()


class Decoder(nn.Module):
    """From a code to the logits of a mask."""

    def __init__(self, size: int, width: int, latent: int) -> None:
        super().__init__()
        widths = [*_widths(size, width)[::-1], width]
        layers: list[nn.Module] = []
        for block, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
            twice = block >= len(widths) - 5
            layers += [nn.Upsample(scale_factor=2), *_unit(inputs, outputs, dropout=not twice and 1 <= block <= 3)]
            layers += _unit(outputs, outputs) if twice else []
        self.opening, self.layers = nn.Linear(latent, widths[0]), nn.Sequential(*layers, nn.Conv2d(width, 1, 1))

    def forward(self, codes: Tensor) -> Tensor:
        return self.layers(self.opening(codes)[..., None, None]).float()


class Translator(nn.Module):
    """pix2pix's U-Net (Isola et al. 2017), from stacked masks to an image in [-1, 1]."""

    def __init__(self, masks: int, size: int, width: int, resize: bool) -> None:
        super().__init__()
        widths = _widths(size, width)

        def enlarging(inputs: int, outputs: int) -> nn.Module:
            if resize:
                return nn.Sequential(nn.Upsample(scale_factor=2), nn.Conv2d(inputs, outputs, 3, padding=1))
            return nn.ConvTranspose2d(inputs, outputs, 2, 2)

        pairs, skips = list(itertools.pairwise([masks, *widths])), widths[-2::-1]
        self.downs = nn.ModuleList(nn.Sequential(*_unit(*pair, stride=2)[:2]) for pair in pairs[:-1])
        self.bottom = nn.Sequential(*_unit(*pairs[-1], kernel=2))
        inputs = [widths[-1], *(2 * skip for skip in skips)]
        self.ups = nn.ModuleList(
            nn.Sequential(enlarging(inputs[n], skip), nn.BatchNorm2d(skip), nn.Dropout(0.5 if n < 3 else 0))
            for n, skip in enumerate(skips)
        )
        self.last = enlarging(inputs[-1], 3)

    def forward(self, maps: Tensor) -> Tensor:
        skips = []
        for down in self.downs:
            skips.append(maps := F.leaky_relu_(down(maps), 0.2))
        maps = self.bottom(maps)
        for up in self.ups:  # Activating the halves apart equals activating them joined, and shares the skip's.
            maps = torch.cat([F.leaky_relu_(up(maps), 0.2), skips.pop()], dim=1)
        return self.last(maps).float().tanh()


def image_discriminator(masks: int, width: int) -> nn.Module:
    """From masks stacked with their image to a map of logits, 16 times smaller."""
    convs = [nn.Conv2d(*pair, 3, 2, 1) for pair in itertools.pairwise([masks + 3, width, 2 * width, 4 * width, 1])]
    return nn.Sequential(*(part for conv in convs[:-1] for part in (conv, nn.LeakyReLU(0.2, inplace=True))), convs[-1])


def code_discriminator(latent: int) -> nn.Module:
    """Tells draws from the prior from an encoder's samples."""
    return nn.Sequential(nn.Linear(latent, latent), nn.LeakyReLU(0.2), nn.Linear(latent, 1))


class DecodedRetinas(RetinaGenerator):
    """One code feeds every decoder. A further number of the latent draws tau, unless the caller fixes it."""

    def __init__(self, masks: int, size: int, width: int, latent: int, svv: bool, resize: bool) -> None:
        super().__init__()
        self.latent_size = latent + 1
        self.decoders = nn.ModuleList(Decoder(size, width, latent) for _ in range(masks))
        self.translator = Translator(masks, size, width, resize)
        self.svv = SVV() if svv else None

    def draw_masks(self, latents: Tensor, truncation: float, tau: float | None) -> Tensor:
        vessels, *disc = (decoder(truncation * latents[:, :-1]).sigmoid() for decoder in self.decoders)
        if self.svv:
            uniform = (1 + (latents[:, -1] / 2**0.5).erf()) / 2
            taus = TAU_RANGE[0] + (TAU_RANGE[1] - TAU_RANGE[0]) * uniform
            vessels = self.svv(vessels, taus if tau is None else torch.full_like(taus, tau))
        return torch.cat([vessels, *disc], dim=1)

    def paint(self, latents: Tensor, masks: Tensor, truncation: float) -> tuple[Tensor, Tensor]:
        return self.translator(masks), masks
