"""Applying a stain translation model."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from data_modules.errors import UserError, require_positive
from data_modules.images import Pixels
from data_modules.phantoms.tissue import draw_tissue
from data_modules.slides.entropy import mean_entropy
from data_modules.slides.view import SlideView
from data_modules.tensors import require_rgb_bytes, to_pixels, to_tensor
from histosynth.hardware import use_channels_last
from histosynth.inference.files import convert_images
from histosynth.inference.model import Model
from histosynth.inference.slides import LocalFunction, SlideOptions, convert_slide
from histosynth.nn.pixels import from_unit, to_unit
from histosynth.nn.tiling import measure_reach, tiled_bands
from histosynth.tasks.stain import StainTranslation
from histosynth.tasks.stain.base import NOTICE
from histosynth.tasks.stain.context import frozen_on, needs_context
from histosynth.tasks.stain.xai_generator import EDIT_DIRECTIONS, XAIGenerator

TILE = 512
_CONTEXT_TILES, _CONTEXT_SIDE, _PLACES_TRIED, _TISSUE_ENTROPY, STRONGEST_EDIT = 8, 256, 400, 3.0, 3


class Translator(Model):
    """Restains images of any size, and slides. The result is a virtual stain, and is not for diagnosis.

    A network with instance norm or attention takes its statistics from an image that fits one tile. For a larger
    image or a slide it takes them once, from tissue all over it, so that the tiles agree.
    """

    task: StainTranslation

    def probe(self) -> Tensor:
        return self.network(self._inputs(to_tensor(draw_tissue(64, seed=0).render())[None])).clamp(0, 1)

    def translate(
        self, images: Tensor, *, reverse: bool = False, edit: Sequence[float] = (), tile: int = TILE
    ) -> Tensor:
        """Translate one uint8 RGB image, channels first, or a batch of them.

        Args:
            reverse: From the target stain to the source stain.
            edit: For xAI-CycleGAN, a strength from -3 to 3 for each leading SeFa direction. It can paint in cells.
            tile: Side of the tiles.
        """
        if images.ndim == 3:
            return self.translate(images[None], reverse=reverse, edit=edit, tile=tile)[0]
        require_rgb_bytes(images)
        network = self._chosen(reverse, edit)
        return torch.cat([torch.cat(list(self._bands(network, image, tile)), dim=-2) for image in images.split(1)])

    def translate_files(
        self,
        source: str | Path,
        out: str | Path,
        overwrite: bool = False,
        *,
        reverse: bool = False,
        edit: Sequence[float] = (),
        tile: int = TILE,
    ) -> list[Path]:
        """Translate an image, or a folder of them, to PNGs under `out`. Return the files written."""
        require_positive(tile=tile)
        network = self._chosen(reverse, edit)
        return convert_images(
            lambda image: self._bands(network, image, tile), 1, NOTICE, source, out, overwrite, self.device
        )

    def translate_slide(
        self,
        source: str | Path,
        out: str | Path,
        overwrite: bool = False,
        *,
        reverse: bool = False,
        edit: Sequence[float] = (),
        **options: Any,
    ) -> Path:
        """Translate a slide to a pyramidal TIFF, and return its path. `options` are those of `SlideOptions`."""
        chosen = self._chosen(reverse, edit)

        def prepare(view: SlideView) -> LocalFunction:
            network, reach = self._local(chosen, view.read, view.width, view.height)
            function = self._function(network)
            return LocalFunction(lambda pixels: to_pixels(function(to_tensor(pixels)[None])[0]), 1, reach, NOTICE)

        return convert_slide(
            prepare, self.microns_per_pixel, Path(source), Path(out), SlideOptions(**options), overwrite, self.device
        )

    def _chosen(self, reverse: bool, edit: Sequence[float]) -> nn.Module:
        network = self.task.reverse_generator if reverse else self.network
        if network is None:
            raise UserError("This model translates one way only. Train another with the stains swapped.")
        network = use_channels_last(network.to(self.device)) if reverse else network
        if not len(edit):
            return network
        if not isinstance(network, XAIGenerator):
            raise UserError("Only stain/xai_cyclegan models can be edited.")
        if len(edit) > EDIT_DIRECTIONS or not all(abs(strength) <= STRONGEST_EDIT for strength in edit):
            raise UserError(
                f"An edit is at most {EDIT_DIRECTIONS} strengths from -{STRONGEST_EDIT} to {STRONGEST_EDIT}."
            )
        edited = copy.deepcopy(network)
        edited.edit(edit)
        return edited

    def _inputs(self, images: Tensor) -> Tensor:
        return to_unit(images.to(self.device).contiguous(memory_format=torch.channels_last))

    def _function(self, network: nn.Module) -> Callable[[Tensor], Tensor]:
        return lambda images: from_unit(self._run(lambda: network(self._inputs(images)))).to(images.device)

    def _bands(self, network: nn.Module, image: Tensor, tile: int) -> Iterator[Tensor]:
        require_positive(tile=tile)
        (height, width), reach = image.shape[-2:], 0
        if max(height, width) > tile:
            network, reach = self._local(
                network, lambda x, y, w, h: to_pixels(image[0, :, y : y + h, x : x + w]), width, height
            )
        return tiled_bands(self._function(network), image, tile, reach)

    def _local(self, network: nn.Module, read: Callable[..., Pixels], width: int, height: int) -> tuple[nn.Module, int]:
        """The network with any context frozen on this picture, and how far it then sees."""
        if needs_context(network):
            with torch.no_grad():
                network = frozen_on(network, self._inputs(to_tensor(_context_tiles(read, width, height))))
        if not hasattr(self, "_reach"):
            self._reach = measure_reach(network)
        if self._reach is None:
            raise UserError("Each output pixel of this network depends on the whole image, so tiles would show seams.")
        return network, self._reach


def _context_tiles(read: Callable[..., Pixels], width: int, height: int) -> Pixels:
    """A small picture whole; of a large one, tiles of tissue from all over it."""
    if width * height <= _CONTEXT_TILES * _CONTEXT_SIDE**2:
        return read(0, 0, width, height)[None]
    across, down = min(width, _CONTEXT_SIDE), min(height, _CONTEXT_SIDE)
    grid = math.ceil(width / across), math.ceil(height / down)
    tissue, glass = list[Pixels](), list[Pixels]()
    for place in (
        np.random.default_rng(0).permutation(grid[0] * grid[1])[: max(_PLACES_TRIED, grid[0] * grid[1] // 20)].tolist()
    ):
        row, column = divmod(place, grid[0])
        tile = read(min(column * across, width - across), min(row * down, height - down), across, down)
        (tissue if mean_entropy(tile, _TISSUE_ENTROPY) > _TISSUE_ENTROPY else glass).append(tile)
        del glass[1:]
        if len(tissue) == _CONTEXT_TILES:
            break
    return np.stack(tissue or glass)
