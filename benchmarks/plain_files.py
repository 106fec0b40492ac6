"""Reading and writing images as a plain script would: one at a time, with Pillow."""

from pathlib import Path

import torch
from PIL import Image
from torch import Tensor
from torchvision.transforms.v2.functional import pil_to_tensor, to_pil_image

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def read(file: Path) -> Tensor:
    """A batch of one, in [0, 1]."""
    return pil_to_tensor(Image.open(file).convert("RGB"))[None].to(DEVICE) / 255


def write(image: Tensor, file: Path) -> None:
    """The inverse of `read`."""
    file.parent.mkdir(parents=True, exist_ok=True)
    to_pil_image((255 * image[0].clamp(0, 1)).round().byte().cpu()).save(file)
