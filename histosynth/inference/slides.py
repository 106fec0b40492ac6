"""Applying an image model to a whole slide, block by block."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import get_args

import cv2
import numpy as np
import torch

from data_modules.errors import UserError, require_positive
from data_modules.files import refuse_existing
from data_modules.images import Pixels
from data_modules.slides.pyramid import BLOCK, Compression, Layout, write_pyramid
from data_modules.slides.reader import TIFF_SUFFIXES, Slide
from data_modules.slides.view import SlideView
from histosynth.inference.files import one_core_per_item
from histosynth.nn.tiling import with_halo

_PIECE = 512  # Input pixels a side that the network takes at once, besides the halo.
_GLASS_DARKEST, _GLASS_RANGE, _GLASS_PROBE = 200, 8, 8


@dataclass(frozen=True)
class SlideOptions:
    """How to read a slide and write the result.

    Attributes:
        scene: The number or name of the scan to use. By default, the largest.
        slide_microns_per_pixel: The slide's own pixel size, where the file has none.
        microns_per_pixel: The scale to read it at. By default the model's, or the finest level if it records none.
        layout: `openslide`, or `ome` for OME-TIFF. By default `ome` only for a name that ends in `.ome.tif`.
        compression: `jpeg` (quality 95, full colour resolution) or the lossless `deflate`.
    """

    scene: int | str | None = None
    slide_microns_per_pixel: float | None = None
    microns_per_pixel: float | None = None
    layout: Layout | None = None
    compression: Compression = "jpeg"

    def __post_init__(self) -> None:
        require_positive(slide_microns_per_pixel=self.slide_microns_per_pixel, microns_per_pixel=self.microns_per_pixel)
        if self.layout not in (None, *get_args(Layout)) or self.compression not in get_args(Compression):
            raise UserError("layout must be openslide or ome, and compression jpeg or deflate.")


@dataclass(frozen=True)
class LocalFunction:
    """A model as slides need it.

    Attributes:
        apply: Maps an image to one `scale` times larger.
        reach: How many input pixels away an output pixel can see.
        description: Stored in the output, so that no one takes it for a scan.
    """

    apply: Callable[[Pixels], Pixels]
    scale: int
    reach: int
    description: str
    glass_shifts: dict[tuple[int, ...], tuple[float, ...]] = field(default_factory=dict)


def convert_slide(
    prepare: Callable[[SlideView], LocalFunction],
    trained_microns: float | None,
    source: Path,
    out: Path,
    options: SlideOptions,
    overwrite: bool,
    device: torch.device,
) -> Path:
    """Stream `source` into a pyramidal TIFF, and return its path.

    Args:
        prepare: Gives the function for this slide.
        trained_microns: The pixel size of the inputs that the model was trained on, if known.
    """
    if out.is_dir() or not out.suffix:
        out = out / f"{source.stem.removesuffix('.ome')}{'.ome' if options.layout == 'ome' else ''}.tif"
    if out.suffix.lower() not in TIFF_SUFFIXES:
        raise UserError(f"A slide gives a pyramidal TIFF, so --out {out} must be a folder or end in .tif.")
    if out.resolve() == source.resolve():
        raise UserError(f"The output would replace the input {source}. Choose another --out.")
    refuse_existing([out] if out.exists() else [], overwrite)
    slide = Slide(source, options.scene, options.slide_microns_per_pixel)
    slide.announce()
    slide.require_brightfield()
    view = SlideView.at(slide, options.microns_per_pixel or trained_microns)
    function = prepare(view)
    scale = function.scale

    def piece(left: int, top: int, right: int, bottom: int) -> Pixels:
        x0, x1 = with_halo(left // scale, -(-right // scale), function.reach, view.width)
        y0, y1 = with_halo(top // scale, -(-bottom // scale), function.reach, view.height)
        region = view.read(x0, y0, x1 - x0, y1 - y0)
        output = _glass(region, function) if _is_glass(region) else function.apply(region)
        return output[top - y0 * scale : bottom - y0 * scale, left - x0 * scale : right - x0 * scale]

    def render(left: int, top: int, width: int, height: int) -> Pixels:
        xs, ys = (
            [*range(start, start + length, _PIECE * scale), start + length]
            for start, length in ((left, width), (top, height))
        )
        return np.vstack([np.hstack([piece(x0, y0, x1, y1) for x0, x1 in pairwise(xs)]) for y0, y1 in pairwise(ys)])

    size = view.width * scale, view.height * scale
    with one_core_per_item(size[0] * size[1] // BLOCK**2, device) as threads:
        write_pyramid(
            out,
            render,
            size,
            view.microns_per_pixel and view.microns_per_pixel / scale,
            layout=options.layout or ("ome" if out.stem.lower().endswith(".ome") else "openslide"),
            compression=options.compression,
            description=function.description,
            threads=threads,
        )
    return out


def _is_glass(region: Pixels) -> bool:
    """Bright, and so even in every channel that not a single faint cell can be in it."""
    rows = region.reshape(len(region), -1)
    darkest, brightest = rows.min(0).reshape(-1, 3).min(0), rows.max(0).reshape(-1, 3).max(0)
    return bool(darkest.min() >= _GLASS_DARKEST and (brightest - darkest).max() <= _GLASS_RANGE)


def _glass(region: Pixels, function: LocalFunction) -> Pixels:
    """The region, shifted to the colour that the model gives such glass, so that skipped blocks do not show."""
    colour = tuple(round(mean) for mean in cv2.mean(region)[:3])
    if colour not in function.glass_shifts:
        side, margin = 2 * function.reach + _GLASS_PROBE, function.reach * function.scale
        answer = function.apply(np.full((side, side, 3), colour, np.uint8))
        middle = answer[margin : len(answer) - margin, margin : len(answer) - margin]
        function.glass_shifts[colour] = tuple((middle.mean((0, 1)) - colour).round().tolist())
    shifted = cv2.add(region, (*function.glass_shifts[colour], 0))
    return cv2.resize(shifted, None, fx=function.scale, fy=function.scale, interpolation=cv2.INTER_LINEAR)  # type: ignore[return-value]
