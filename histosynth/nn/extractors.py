"""The frozen networks whose features are scored."""

import re
from pathlib import Path
from typing import Any

import torch
import xxhash
from torch import Tensor, nn
from torch.nn import functional as F

from data_modules.downloads import download, has_checksum
from data_modules.errors import UserError
from data_modules.tensors import require_rgb_bytes
from histosynth.hardware import full_precision, use_channels_last
from histosynth.nn.folding import fold_batch_norm
from histosynth.nn.pretrained import RANDOM, seeded, timm_network

CANONICAL = "inception"
CANONICAL_FILE = "weights-inception-2015-12-05-6726825d.pth"
CANONICAL_URL = f"https://github.com/toshas/torch-fidelity/releases/download/v0.2.0/{CANONICAL_FILE}"
CANONICAL_CHECKSUM = "sha256:6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2"
_DINOV2 = "vit_small_patch14_dinov2.lvd142m"


def score_suffix(extractor: str) -> str:
    """What an extractor adds to a score's name. Only the canonical FID weights add nothing."""
    name = extractor.strip().lower()
    return "" if name == CANONICAL else "_" + re.sub(r"[^\w.]+", "_", name)


class Extractor:
    """Maps uint8 images to one row each: `width` features, then any class logits. Always in fp32.

    Args:
        name: `inception` (the canonical FID weights), `dinov2`, `random`, or a timm model.
        weights: A file to use in place of the download.
    """

    def __init__(self, name: str, weights: str | None = None) -> None:
        name = name.strip().lower()
        if weights is not None and not Path(weights).is_file():
            raise UserError(f"The weights file {weights} does not exist.")
        if name == CANONICAL:
            network, resizing = _canonical_inception(weights), "bilinear to 299 px, as in TensorFlow 1"
        else:
            network = seeded(_RandomNetwork) if name == RANDOM else _TimmNetwork(name, weights)
            resizing = f"antialiased bilinear to {network.side} px"
        digest = xxhash.xxh3_64()
        for tensor in network.state_dict().values():
            digest.update(tensor.contiguous().numpy().tobytes())
        self.suffix = score_suffix(name)
        self.protocol = {"extractor": name, "extractor_weights": digest.hexdigest(), "extractor_resizing": resizing}
        example = torch.randint(256, (1, 3, 64, 64), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
        with torch.no_grad(), full_precision(example.device):
            self._network = fold_batch_norm(network.requires_grad_(False).eval(), example)
            use_channels_last(self._network)
            self.width, classes = (output.shape[1] for output in self._network(example))
        self.columns = self.width + classes

    @torch.no_grad()
    def __call__(self, images: Tensor) -> Tensor:
        require_rgb_bytes(images)
        self._network.to(images.device)
        at_once = 4 if images.device.type == "cpu" else 64  # On a CPU, a small batch stays in cache.
        with full_precision(images.device):
            return torch.cat([torch.cat(self._network(part), dim=1) for part in images.split(at_once)])


def _canonical_inception(weights: str | None) -> Any:
    from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

    if weights is None:
        advice = "Fetch it elsewhere and give its path as the extractor's weights, or choose --extractor dinov2."
        file = download(
            CANONICAL_URL, Path(torch.hub.get_dir(), "checkpoints", CANONICAL_FILE), CANONICAL_CHECKSUM, advice
        )
    elif not has_checksum(file := Path(weights), CANONICAL_CHECKSUM):  # torch-fidelity unpickles it without limits.
        raise UserError(
            f"{weights} is not {CANONICAL_FILE}: its checksum differs. For other weights, name a timm model."
        )
    return FeatureExtractorInceptionV3(CANONICAL, ["2048", "logits_unbiased"], feature_extractor_weights_path=str(file))


def _resized(images: Tensor, side: int) -> Tensor:
    images = images.contiguous(memory_format=torch.channels_last).float() / 255
    return F.interpolate(images, (side, side), mode="bilinear", antialias=max(images.shape[-2:]) > side)


class _TimmNetwork(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, name: str, weights: str | None) -> None:
        super().__init__()
        dino = name == "dinov2"
        self.model: Any = timm_network(_DINOV2, weights, img_size=224) if dino else timm_network(name, weights)
        config = vars(self.model)["pretrained_cfg"]
        self.side: int = 224 if dino else config["input_size"][-1]
        for statistic in ("mean", "std"):
            self.register_buffer(statistic, torch.tensor(config[statistic]).view(3, 1, 1))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        maps = self.model.forward_features((_resized(images, self.side) - self.mean) / self.std)
        features = self.model.forward_head(maps, pre_logits=True)
        return features, self.model.forward_head(maps) if self.model.num_classes else features[:, :0]


class _RandomNetwork(nn.Module):
    """Untrained and seeded. It tells colours and textures apart, which is enough to test a pipeline offline."""

    side = 64

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv2d(*widths, 3, 2, 1) for widths in ((3, 16), (16, 32), (32, 48)))
        for layer in self.layers:
            nn.init.kaiming_normal_(layer.get_parameter("weight"))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        maps, means = _resized(images, self.side) * 4 - 2, []
        for layer in self.layers:
            maps = layer(maps).relu()
            means.append(maps.mean((2, 3)))
        return torch.cat(means, dim=1), means[0][:, :0]
