"""Small networks that are trained only to judge fundus samples. Retinas are uint8, with their masks as in a batch."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from data_modules.fundus.base import CHANNELS
from data_modules.parallel import progress
from histosynth.hardware import use_channels_last
from histosynth.metrics.segmentation import Curves, logit_counts
from histosynth.nn.average import Average
from histosynth.nn.layers import he_conv
from histosynth.nn.pixels import to_signed, to_unit
from histosynth.nn.schedules import warm_then_root_decay
from histosynth.nn.soap import Soap
from histosynth.tasks.fundus.segmenter_network import VesselNetwork
from histosynth.tasks.fundus.segmenter_training import vessel_examples, vessel_loss

_BATCH, _WINDOW, _RATE, _TRAINING_SHARE = 8, 48, 3e-3, 0.8


def segmenter_curves(train: Tensor, test: Tensor, steps: int, device: torch.device) -> Curves:
    """Train a small U-Net on the vessels of `train`, and score it inside the fields of `test`."""
    with _seeded(device):
        network = _trained(
            VesselNetwork((16, 24, 32)).to(device),
            lambda net, rows: vessel_loss(net, vessel_examples(train[rows].to(device), _WINDOW, 1)),
            len(train),
            steps,
        )
    counts = []
    for retina in test.split(1):
        logits, inside = network(to_unit(retina[:, :3].to(device)))[:, 0].cpu(), retina[:, CHANNELS["field"]] > 127
        counts.append(logit_counts(logits[inside], retina[:, CHANNELS["vessels"]][inside] > 127))
    return Curves.of(torch.stack(counts).sum(0))


def confusion(real: Tensor, other: Tensor, steps: int, device: torch.device) -> Tensor:
    """Train a small CNN to tell two sets apart, balanced and split 80/20. Rows are the truth, `real` first."""
    with _seeded(device):
        count = min(len(real), len(other))
        pairs = torch.stack([images[torch.randperm(len(images))[:count], :3] for images in (real, other)], dim=1)
        train, test = (part.flatten(0, 1) for part in pairs.tensor_split([max(1, int(_TRAINING_SHARE * count))]))
        convs = (he_conv(a, b, stride=2) for a, b in itertools.pairwise((3, 8, 16, 32, 32)))
        layers = [part for conv in convs for part in (conv, nn.LeakyReLU(0.2))]
        cnn = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 2)).to(device)
        network = _trained(
            cnn,
            lambda net, rows: F.cross_entropy(net(to_signed(train[rows].to(device))), (rows % 2).to(device)),
            len(train),
            steps,
        )
    calls = torch.cat([network(to_signed(part.to(device))).argmax(1) for part in test.split(_BATCH)]).cpu()
    return torch.bincount(2 * (torch.arange(len(test)) % 2) + calls, minlength=4).view(2, 2)


@contextmanager
def _seeded(device: torch.device) -> Iterator[None]:
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []), torch.enable_grad():
        torch.manual_seed(0)
        yield


def _trained(network: nn.Module, loss: Callable[[nn.Module, Tensor], Tensor], count: int, steps: int) -> nn.Module:
    average, optimizer = Average(use_channels_last(network), power=4), Soap(network.parameters(), _RATE)
    for step in progress(range(steps), "Training a judge", unit="step", leave=False):
        optimizer.param_groups[0]["lr"] = _RATE * warm_then_root_decay(step, 10, 200)
        optimizer.zero_grad()
        loss(network, torch.randint(count, (_BATCH,))).backward()
        optimizer.step()
        average.update(network, step + 1)
    return average.network
