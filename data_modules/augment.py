"""Per-sample augmentation. This is the only module that touches albumentations."""

import os
import warnings
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from data_modules.errors import UserError
from data_modules.images import Pixels

ORIENTATIONS = 8


def orient(image: Pixels, orientation: int, out: Pixels) -> None:
    """Write one of the eight flips and quarter turns of `image` to `out`, which may be `image` itself.

    The first four do not transpose. This is albumentations' D4 without its per-call cost, most of a batch's time.
    """
    if orientation >= 4:
        image = cv2.transpose(image)  # type: ignore[assignment]
    if flip := orientation % 4:
        cv2.flip(image, flip - 2, out)
    else:
        out[...] = image


class Augmenter:
    """albumentations transforms by name, seeded for each sample. Channels after RGB are masks: moved, never tinted."""

    def __init__(self, transforms: Mapping[str, Mapping[str, Any] | None]) -> None:
        os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # Importing it would otherwise make a network request.
        import albumentations

        steps = []
        for name, arguments in transforms.items():
            transform = getattr(albumentations, name, None)
            if not (isinstance(transform, type) and issubclass(transform, albumentations.BasicTransform)):
                raise UserError(f"--data.augment: albumentations has no transform named {name}.")
            try:
                with warnings.catch_warnings(action="error", category=UserWarning):  # It only warns of a typo.
                    steps.append(transform(**(arguments or {})))
            except (TypeError, ValueError, UserWarning) as error:
                raise UserError(f"--data.augment: {name}: {error}") from None
        self._pipeline = albumentations.Compose(steps)

    def __call__(self, image: Pixels, seed: int) -> Pixels:
        self._pipeline.set_random_seed(seed)
        masks = {"mask": np.ascontiguousarray(image[..., 3:])} if image.shape[2] > 3 else {}
        result = self._pipeline(image=np.ascontiguousarray(image[..., :3]), **masks)
        changed = np.dstack([result["image"], result["mask"]]) if masks else result["image"]
        if changed.shape != image.shape or changed.dtype != np.uint8:
            raise UserError("--data.augment must keep each image's size and 8-bit type. Set sizes with --data.crop.")
        return changed
