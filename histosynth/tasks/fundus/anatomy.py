"""What `fundus/fast` keeps of its training masks: averages over all eyes, and the camera's outline."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import torch
import xxhash
from torch import Tensor, nn
from torch.nn import functional as F

from data_modules.fundus.base import CHANNELS
from data_modules.images import Pixels
from data_modules.phantoms.vessels import ATLAS_SIDE, Array, draw_vessels
from data_modules.subsets import evenly_spread
from data_modules.tensors import to_tensor
from histosynth.nn.pixels import to_unit
from histosynth.tasks.fundus.gaussian import Gaussian

USUAL_TAU = 0.3
_TRAITS, _OUTLINES, _RAYS, _SMALLEST_RADIUS = 5, 32, 2880, 0.02


def coordinates(side: int, device: torch.device | None = None) -> tuple[Tensor, Tensor]:
    """The x and y of the pixels' centres, as shares of the side."""
    axis = (torch.arange(side, device=device) + 0.5) / side
    return axis, axis[:, None]


def disc_poses(discs: Tensor) -> Tensor:
    """The x, y and radius of each plane's disc, as shares of the side."""
    x, y = coordinates(discs.shape[-1], discs.device)
    area = discs.mean((1, 2)).clamp(min=1e-6)
    return torch.stack([(discs * x).mean((1, 2)) / area, (discs * y).mean((1, 2)) / area, (area / math.pi).sqrt()], 1)


class Anatomy(nn.Module):
    """Draws a disc and grows new vessel trees around it. No tree is stored, so none can be given back."""

    latent_size = _TRAITS + 5
    atlas: Tensor
    right_share: Tensor
    outlines: Tensor
    outline_poses: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        self.traits = Gaussian(_TRAITS, _TRAITS)  # The disc's offset, height and radius; the vessels' length and area.
        self.register_buffer("atlas", torch.ones(3, ATLAS_SIDE, ATLAS_SIDE))
        self.register_buffer("right_share", torch.tensor(0.5))
        self.register_buffer("outlines", torch.full((_OUTLINES, _RAYS), 0.5))
        self.register_buffer("outline_poses", torch.zeros(_OUTLINES, 3))

    def fit(self, retinas: Sequence[Pixels]) -> None:
        from skimage.morphology import skeletonize

        rows, sums = [], np.zeros((5, ATLAS_SIDE, ATLAS_SIDE))
        poses = torch.cat([disc_poses(to_unit(to_tensor(r.copy())[None, CHANNELS["discs"]])) for r in retinas])
        for retina, (x, y, radius) in zip(retinas, poses.tolist(), strict=True):
            vessels, field = (retina[..., CHANNELS[kind]] / np.float32(255) for kind in ("vessels", "field"))
            length = 1.1 * skeletonize(vessels > 0.25).sum() / self.size
            rows.append([abs(x - 0.5), y, *np.log(np.maximum([radius, length, vessels.mean()], 1e-3))])
            sums += _around_disc(vessels, field, x, y)
        self.traits.fit(
            torch.from_numpy(np.clip(rows, *np.percentile(rows, [10, 95], axis=0)))
        )  # Bad masks count less.
        self.atlas.copy_(torch.from_numpy(_atlas(sums)))
        self.right_share.copy_((poses[:, 0] > 0.5).float().mean())
        chosen = np.resize(evenly_spread(len(retinas), _OUTLINES), _OUTLINES).tolist()
        self.outline_poses.copy_(poses[chosen])
        self.outlines.copy_(
            torch.from_numpy(np.stack([_outline(retinas[at][..., CHANNELS["field"]]) for at in chosen]))
        )

    def fields(self, poses: Tensor) -> Tensor:
        """The field of view of the camera whose disc lay most like each of these."""
        x, y = (part - 0.5 for part in coordinates(self.size, poses.device))
        rays = ((torch.atan2(y, x) / (2 * math.pi) + 1) * _RAYS).round().long() % _RAYS
        nearest = (poses[:, None] - self.outline_poses).square().sum(2).argmin(1)
        return ((self.outlines[nearest][:, rays] - (x * x + y * y).sqrt()) * self.size + 0.5).clamp(0, 1)[:, None]

    def forward(self, latents: Tensor, truncation: float, tau: float | None) -> Tensor:
        """The covered share of each pixel, for the vessels and the disc."""
        offset, y, *logs = self.traits(truncation * latents[:, :_TRAITS]).unbind(1)
        radius, lengths, areas = (part.exp() for part in logs)
        side, oval, tilt = latents[:, _TRAITS : _TRAITS + 3].unbind(1)
        x = 0.5 + offset.abs().clamp(max=0.42) * torch.where(torch.special.ndtr(side) < self.right_share, 1, -1)
        discs = _ellipses(self.size, x, y.clamp(0.2, 0.8), radius.clamp(min=_SMALLEST_RADIUS), oval, tilt)
        poses, atlas = disc_poses(discs), self.atlas.cpu().numpy()
        fields = F.max_pool2d(1 - self.fields(poses), 3, 1, 1)[:, 0].cpu().numpy() < 0.5
        facts = zip(latents.cpu().numpy(), poses.tolist(), fields, lengths.tolist(), areas.tolist(), strict=True)
        vessels = [
            draw_vessels(
                atlas, complex(*pose[:2]), field, _stream(latent), length, area, (tau or USUAL_TAU) / USUAL_TAU
            )
            for latent, pose, field, length, area in facts
        ]
        return torch.stack([torch.from_numpy(np.stack(vessels)).to(discs), discs], dim=1)


def _stream(latent: Array) -> np.random.Generator:
    return np.random.default_rng(xxhash.xxh3_64_intdigest(latent.tobytes()))


def _ellipses(size: int, x: Tensor, y: Tensor, radius: Tensor, oval: Tensor, tilt: Tensor) -> Tensor:
    x, y, radius, stretch, tilt = (part.view(-1, 1, 1) for part in (x, y, radius, 1.03 + 0.025 * oval, 0.04 * tilt))
    across, down = (axis - centre for axis, centre in zip(coordinates(size, x.device), (x, y), strict=True))
    return ((radius - torch.hypot((across + tilt * down) * stretch, down / stretch)) * size + 0.5).clamp(0, 1)


def _around_disc(vessels: Array, field: Array, x: float, y: float) -> Array:
    """One eye's structure tensor, vessels and field in the atlas's frame."""
    if x > 0.5:
        vessels, field, x = vessels[:, ::-1], field[:, ::-1], 1 - x
    down, across = np.gradient(cv2.GaussianBlur(vessels, (0, 0), 1))
    planes = [down**2 - across**2, -2 * across * down, down**2 + across**2, vessels, field]
    side = len(field)
    canvas, top, left = np.zeros((5, 2 * side, 2 * side), np.float32), round((1 - y) * side), round((1 - x) * side)
    canvas[:, top : top + side, left : left + side] = planes
    return F.adaptive_avg_pool2d(torch.from_numpy(canvas), ATLAS_SIDE).numpy()


def _atlas(sums: Array) -> Array:
    """Also averaged over the upper and lower halves, which no single eye's tree survives."""
    sums = sums + sums[:, ::-1] * np.array([1, -1, 1, 1, 1])[:, None, None]
    cosine, sine, energy, vessels, field = (cv2.GaussianBlur(plane, (0, 0), 0.8) for plane in sums)
    usual, floor = vessels.sum() / field.sum() + 1e-9, 0.01 * field.max()
    direction = np.stack([cosine, sine]) / (energy + 1e-3 * energy.max() + 1e-12)
    return np.concatenate([direction, [(vessels / usual + 0.5 * floor) / (field + floor)]])


def _outline(field: Pixels) -> Array:
    """How far the field reaches from the middle along each ray."""
    side, middle = len(field), (len(field) - 1) / 2
    flags = cv2.INTER_LINEAR + cv2.WARP_FILL_OUTLIERS
    return cv2.warpPolar(field, (4 * side, _RAYS), (middle, middle), side, flags).mean(1) / 255
