"""Applying a super-resolution model."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from data_modules.errors import UserError, require_positive
from data_modules.phantoms.tissue import draw_tissue
from data_modules.tensors import require_rgb_bytes, to_pixels, to_tensor
from histosynth.inference.files import convert_images
from histosynth.inference.model import Model
from histosynth.inference.slides import LocalFunction, SlideOptions, convert_slide
from histosynth.nn.pixels import from_unit, to_unit
from histosynth.nn.tiling import tiled_bands
from histosynth.tasks.sr import SuperResolution

TILE = 256
NOTICE = "Enlarged by histosynth. The added detail is computed, not scanned. Not for diagnosis."


class Upscaler(Model):
    """Enlarges images of any size, tile by tile, with the result of enlarging them whole."""

    task: SuperResolution

    @property
    def scale(self) -> int:
        return self.task.scale

    def probe(self) -> Tensor:
        return self.network(to_unit(to_tensor(draw_tissue(64, seed=0).render())[None].to(self.device))).clamp(0, 1)

    def upscale(self, images: Tensor, tile: int = TILE) -> Tensor:
        """Enlarge one uint8 RGB image, channels first, or a batch of them."""
        if images.ndim == 3:
            return self.upscale(images[None], tile)[0]
        require_rgb_bytes(images)
        return torch.cat(list(self._bands(images, tile)), dim=-2)

    def upscale_files(
        self, source: str | Path, out: str | Path, tile: int = TILE, overwrite: bool = False
    ) -> list[Path]:
        """Enlarge an image, or a folder of them, to PNGs under `out`. Return the files written."""
        require_positive(tile=tile)
        return convert_images(
            lambda image: self._bands(image, tile), self.scale, NOTICE, source, out, overwrite, self.device
        )

    def upscale_slide(self, source: str | Path, out: str | Path, overwrite: bool = False, **options: Any) -> Path:
        """Enlarge a slide to a pyramidal TIFF, and return its path. `options` are those of `SlideOptions`."""
        if self.task.reach is None:
            raise UserError(
                "Each output pixel of this network depends on the whole image, so it cannot enlarge slides."
            )
        function = LocalFunction(
            lambda pixels: to_pixels(self.upscale(to_tensor(pixels), max(pixels.shape))),
            self.scale,
            self.task.reach,
            NOTICE,
        )
        microns = self.microns_per_pixel and self.microns_per_pixel * self.scale
        return convert_slide(
            lambda view: function, microns, Path(source), Path(out), SlideOptions(**options), overwrite, self.device
        )

    def _bands(self, images: Tensor, tile: int) -> Iterator[Tensor]:
        def enlarge(piece: Tensor) -> Tensor:
            low = to_unit(piece.to(self.device).contiguous(memory_format=torch.channels_last))
            return from_unit(self._run(lambda: self.network(low))).to(images.device)

        require_positive(tile=tile)
        if self.task.reach is None and max(images.shape[-2:]) > tile:
            raise UserError(
                "Each output pixel of this network depends on the whole image, so tiles would show seams. "
                f"Give --tile {max(images.shape[-2:])} to enlarge the image in one piece."
            )
        return tiled_bands(enlarge, images, tile, self.task.reach or 0, self.scale)
