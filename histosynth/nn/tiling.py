"""Applying a local image function tile by tile, without seams."""

import copy
from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn

_ALIGN = 8  # Tiles start at multiples of this, so that strided layers keep their phase.
_FARTHEST_REACH = 256


def tiled_bands(
    function: Callable[[Tensor], Tensor], images: Tensor, tile: int, halo: int, scale: int = 1
) -> Iterator[Tensor]:
    """Yield `function(images)` in horizontal bands, top first.

    Each tile is computed with `halo` pixels of its true surroundings, which are then cut away. If the function sees no
    further than that, the result is that of the whole image, and there is nothing to blend.
    """
    height, width = images.shape[-2:]
    for top, bottom in _spans(height, tile):
        pieces = []
        for left, right in _spans(width, tile):
            (y0, y1), (x0, x1) = with_halo(top, bottom, halo, height), with_halo(left, right, halo, width)
            output = function(images[..., y0:y1, x0:x1])
            pieces.append(
                output[..., (top - y0) * scale : (bottom - y0) * scale, (left - x0) * scale : (right - x0) * scale]
            )
        yield torch.cat(pieces, dim=-1)


def with_halo(start: int, end: int, halo: int, length: int) -> tuple[int, int]:
    """A span widened by at least `halo` within `length`, and aligned."""
    return max(0, (start - halo) // _ALIGN * _ALIGN), min(length, -(-(end + halo) // _ALIGN) * _ALIGN)


def measure_reach(network: nn.Module, scale: int = 1) -> int | None:
    """How many input pixels away a network's output can see, or None if it has no bound.

    A block of NaNs is planted in a strip, and spreads to exactly the outputs that depend on it.
    """
    probe, reach = copy.deepcopy(network).cpu().eval(), 0
    start = _FARTHEST_REACH + _ALIGN
    strip = torch.zeros(1, 3, 2 * _ALIGN, 2 * start + _ALIGN)
    strip[..., start : start + _ALIGN] = torch.nan
    for images, across in ((strip, 2), (strip.transpose(2, 3), 3)):
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            touched = probe(images).isnan().any(dim=(0, 1, across)).nonzero().flatten() // scale
        if not len(touched):
            return None
        reach = max(reach, start - int(touched[0]), int(touched[-1]) + 1 - start - _ALIGN)
    return reach if reach <= _FARTHEST_REACH else None


def _spans(length: int, most: int) -> list[tuple[int, int]]:
    """Nearly equal spans, so that no thin last tile pays for a whole halo."""
    count = -(-length // most)
    starts = sorted({length * index // count // _ALIGN * _ALIGN for index in range(count)})
    return list(zip(starts, [*starts[1:], length], strict=True))
