"""One picture, as people really save it."""

from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from data_modules.errors import UserError
from data_modules.files import find_images
from data_modules.images import read_image
from data_modules.png import write_png_bands
from tests.helpers import save, tissue

RGB = tissue(height=40, width=56)
GREY = RGB[..., 1]
OPAQUE = np.dstack([RGB, np.full_like(GREY, 255)])


def deep(pixels):
    return pixels.astype(np.uint16) * 257


def turned_with_exif(path):
    exif = Image.Exif()
    exif[274] = 6
    save(path, np.ascontiguousarray(np.rot90(RGB)), exif=exif)


COLOUR_FILES = {
    "plain.PNG": lambda path: save(path, RGB),
    "really_a_png.jpg": lambda path: save(path, RGB, format="PNG"),
    "opaque.png": lambda path: save(path, OPAQUE),
    "plain.bmp": lambda path: save(path, RGB),
    "lossless.webp": lambda path: save(path, RGB, lossless=True),
    "turned.png": turned_with_exif,
    "turned.tif": turned_with_exif,
    "deep.png": lambda path: Path(path).write_bytes(imagecodecs.png_encode(deep(RGB))),
    "deep_alpha.png": lambda path: Path(path).write_bytes(imagecodecs.png_encode(deep(OPAQUE))),
    "lzw.tif": lambda path: tifffile.imwrite(path, RGB, compression="lzw", tile=(16, 16)),
    "planar.tif": lambda path: tifffile.imwrite(path, RGB.transpose(2, 0, 1), photometric="rgb"),
    "deep.tif": lambda path: tifffile.imwrite(path, deep(RGB), byteorder=">"),
    "deep_planar.tiff": lambda path: tifffile.imwrite(path, deep(RGB).transpose(2, 0, 1), photometric="rgb"),
    "float.tif": lambda path: tifffile.imwrite(path, (RGB / 255).astype(np.float32), photometric="rgb"),
    "cmyk.tif": lambda path: Image.fromarray(RGB).convert("CMYK").save(path),
}
GREY_FILES = {
    "grey.png": lambda path: save(path, GREY),
    "grey_alpha.png": lambda path: save(path, np.dstack([GREY, OPAQUE[..., 3]])),
    "deep.png": lambda path: save(path, deep(GREY)),
    "deep.tif": lambda path: tifffile.imwrite(path, deep(GREY)),
    "white_is_zero.tif": lambda path: tifffile.imwrite(path, ~deep(GREY), photometric="miniswhite"),
    "palette.png": lambda path: Image.fromarray(GREY).convert("P").save(path),
    "palette.gif": lambda path: save(path, GREY),
}
BAD_FILES = {
    "empty.png": (lambda path: Path(path).touch(), "not a readable image"),
    "page.jpg": (lambda path: Path(path).write_text("<html>"), "not a readable image"),
    "cut.jpg": (lambda path: Path(path).write_bytes(save(path, RGB).read_bytes()[:900]), "truncated"),
    "twelve_bits.png": (lambda path: save(path, GREY.astype(np.uint16) * 16), "fewer than 16 bits"),
    "float_255.tif": (lambda path: tifffile.imwrite(path, GREY.astype(np.float32)), "white level"),
    "stack.tif": (lambda path: tifffile.imwrite(path, np.stack([GREY] * 5)), "several planes"),
}


@pytest.mark.parametrize("name", COLOUR_FILES)
def test_colour_copies_give_the_same_pixels(name):
    COLOUR_FILES[name](name)
    assert np.array_equal(read_image(Path(name)), RGB)


@pytest.mark.parametrize("name", GREY_FILES)
def test_grey_copies_give_the_same_pixels(name):
    GREY_FILES[name](name)
    assert np.array_equal(read_image(Path(name)), np.dstack([GREY] * 3))


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_unscanned_areas_are_white(name):
    pixels = OPAQUE.copy()
    pixels[:10] = 0
    image = read_image(save(name, pixels))
    assert (image[:10] == 255).all()
    assert np.array_equal(image[10:], RGB[10:])


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_files_are_named_with_the_cause(name):
    write, cause = BAD_FILES[name]
    write(name)
    with pytest.raises(UserError, match=f"{name}.*{cause}"):
        read_image(Path(name))


def test_the_pixel_limit_is_checked():
    with pytest.raises(UserError, match="the limit is 1,000"):
        read_image(save("large.png", RGB), max_pixels=1000)


def test_listing_skips_clutter_and_survives_a_link_loop():
    for name in ("b/B.JPG", "a.png", "._a.png", ".checkpoints/a.png", "__MACOSX/a.png"):
        save(f"root/{name}", RGB)
    Path("root/Thumbs.db").touch()
    Path("root/b/loop").symlink_to(Path("root").absolute())
    assert find_images(Path("root")) == [Path("root/a.png"), Path("root/b/B.JPG")]


@given(st.integers(1, 30), st.integers(1, 30), st.sampled_from([1, 3]), st.integers(1, 9))
def test_pillow_reads_back_what_we_write_in_bands(height, width, channels, band):
    pixels = np.random.default_rng(band).integers(256, size=(height, width, channels), dtype=np.uint8)
    write_png_bands(Path("out.png"), (pixels[top : top + band] for top in range(0, height, band)), pixels.shape)
    assert np.array_equal(np.asarray(Image.open("out.png")).reshape(pixels.shape), pixels)
