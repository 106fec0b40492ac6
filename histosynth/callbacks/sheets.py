"""Laying images out as a labelled sheet."""

from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageDraw
from torch import Tensor

from data_modules.images import Pixels
from data_modules.tensors import to_pixels

_GAP, _LABEL_HEIGHT = 4, 16


def picture_sheet(rows: Mapping[str, Tensor]) -> Pixels:
    """One labelled row for each batch of uint8 images."""
    width = max(len(images) * (images.shape[3] + _GAP) for images in rows.values()) + _GAP
    height = sum(images.shape[2] + _LABEL_HEIGHT for images in rows.values()) + _GAP
    sheet = Image.new("RGB", (width, height), "white")
    top = 0
    for label, images in rows.items():
        ImageDraw.Draw(sheet).text((_GAP, top + 2), label, "black")
        for column, image in enumerate(to_pixels(images.expand(-1, 3, -1, -1))):
            sheet.paste(Image.fromarray(image), (_GAP + column * (image.shape[1] + _GAP), top + _LABEL_HEIGHT))
        top += images.shape[2] + _LABEL_HEIGHT
    return np.array(sheet)
