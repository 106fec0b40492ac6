"""The one image reader: any common file becomes 8-bit RGB, the same for training, scoring and inference."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from data_modules.errors import UserError

Pixels: TypeAlias = NDArray[np.uint8]
"""Height x width x channels."""

MAX_PIXELS = 2**28
_BITS_PER_SAMPLE, _SUBFILE_TYPE = 258, 254
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def read_image(path: Path, max_pixels: int = MAX_PIXELS) -> Pixels:
    """Read a file as RGB: upright, scaled to 8 bits, with any transparency laid on white."""
    with _naming(path):
        return _decode(path, max_pixels)


def read_levels(path: Path) -> NDArray[Any]:
    """Read a file as one upright plane of unscaled values: the largest channel, and zero where it is transparent."""
    with _naming(path), Image.open(path) as image:
        _check_size(image.width * image.height, MAX_PIXELS)
        _check_single_picture(image)
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):
            return np.asarray(image)
        red, green, blue, alpha = (np.asarray(plane) for plane in image.convert("RGBA").split())
        levels = np.maximum(np.maximum(red, green), blue) * (alpha > 127)
        return levels if levels.any() or alpha.min() > 127 else alpha  # Black strokes on a clear layer.


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError:
        raise UserError(f"{path} is not a readable image. Replace or remove it.") from None
    except (UserError, MemoryError):
        raise
    except Exception as error:  # Decoders report damage with many exception types.
        raise UserError(f"Cannot read {path}: {str(error).rstrip('.')}. Replace or remove it.") from error


def _decode(path: Path, max_pixels: int) -> Pixels:
    try:
        image = Image.open(path)
    except UnidentifiedImageError:
        if path.suffix.lower() not in (".tif", ".tiff"):
            raise
        return _to_rgb(_read_deep_tiff(path, max_pixels))
    with image:
        _check_size(image.width * image.height, max_pixels)
        _check_single_picture(image)
        if image.format == "TIFF" and max(np.atleast_1d(_tag(image, _BITS_PER_SAMPLE, 1))) > 8:
            return _to_rgb(_read_deep_tiff(path, max_pixels))
        if image.format == "PNG" and ";16" in str(image.tile[0].args):
            import imagecodecs  # Pillow would drop the low byte of a 16-bit colour PNG.

            return _to_rgb(_from_deep(imagecodecs.png_decode(path.read_bytes())))
        if image.mode.startswith(("I", "F")):
            return _to_rgb(_from_deep(np.asarray(image, np.float32 if image.mode == "F" else np.uint16)))
        ImageOps.exif_transpose(image, in_place=True)
        return _to_rgb(image)


def _tag(image: Any, code: int, default: int) -> Any:
    return image.tag_v2.get(code, default)


def _check_size(pixels: int, limit: int) -> None:
    if pixels > limit:
        raise ValueError(f"it has {pixels:,} pixels, and the limit is {limit:,}")


def _check_single_picture(image: Image.Image) -> None:
    """Pyramid levels and camera previews may follow the picture; further planes or frames would be lost."""
    if image.format == "MPO" or not getattr(image, "is_animated", False):
        return
    size = image.size
    image.seek(1)
    if image.size == size and not (image.format == "TIFF" and _tag(image, _SUBFILE_TYPE, 0)):
        raise ValueError("it holds several planes or frames, where one picture is expected")
    image.seek(0)


def _read_deep_tiff(path: Path, max_pixels: int) -> Image.Image:
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        series = tiff.series[0]
        if series.axes not in ("YX", "YXS", "SYX"):
            raise ValueError(f"it holds several planes (axes {series.axes}), where one picture is expected")
        page = series.keyframe
        _check_size(page.imagewidth * page.imagelength, max_pixels)
        values = series.asarray()
        values = np.moveaxis(values, 0, -1) if series.axes == "SYX" else values
        image = _from_deep(values, page.bitspersample)
        if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
            image = ImageOps.invert(image)
        image.getexif()[274] = int(page.tags.valueof("Orientation", 1))
        return ImageOps.exif_transpose(image)


def _from_deep(values: NDArray[Any], bits: int = 16) -> Image.Image:
    """Scale floats in [0, 1] or unsigned integers of `bits` bits to 8."""
    if values.ndim == 3 and values.shape[2] > 4:
        raise ValueError(f"it has {values.shape[2]} channels, where grey or RGB is expected")
    peak = 1 if values.dtype.kind == "f" else 2**bits - 1
    colours = values[..., :-1] if values.ndim == 3 and values.shape[2] in (2, 4) else values
    low, high = colours.min(), colours.max()
    if values.dtype.kind == "i" or not 0 <= low <= high <= peak:
        raise ValueError(f"its {values.dtype} values run from {low} to {high}, so its white level is unknown")
    if bits >= 16 and peak > 1 and 0 < high <= peak // 16:
        raise ValueError(
            f"its brightest value is {high} of {peak}, so it seems to hold fewer than {bits} bits, unscaled"
        )
    return Image.fromarray(np.rint(values.astype(np.float32) * (255 / peak)).astype(np.uint8))


def on_white(rgba: Pixels) -> Pixels:
    """Lay transparent pixels on white."""
    return _to_rgb(Image.fromarray(rgba))


def _to_rgb(image: Image.Image) -> Pixels:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))
