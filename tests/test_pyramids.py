"""Slide to slide, read back by OpenSlide and tifffile."""

import tracemalloc
from pathlib import Path

import numpy as np
import openslide
import pytest
import tifffile
from PIL import Image

import histosynth
from data_modules.slides import pyramid
from data_modules.slides.pyramid import write_pyramid
from data_modules.slides.reader import Slide
from data_modules.tensors import to_pixels, to_tensor
from tests.helpers import tissue
from tests.slide_files import write_tiff, write_vsi


def assert_pixel_sizes(path, microns):
    with tifffile.TiffFile(path) as tiff:
        levels = tiff.series[0].levels
        assert len(levels) > 1
        for number, level in enumerate(levels):
            assert 1e4 / level.keyframe.resolution[0] == pytest.approx(microns * 2**number, rel=1e-4)
    with openslide.OpenSlide(path) as slide:
        assert float(slide.properties["openslide.mpp-x"]) == pytest.approx(microns, rel=1e-4)
        expected = [1] if ".ome" in str(path) else [2**number for number in range(len(levels))]
        assert list(slide.level_downsamples) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("layout", ["openslide", "ome"])
@pytest.mark.parametrize(("compression", "error"), [("deflate", 0.6), ("jpeg", 3.5)])
def test_every_level_is_the_reduced_image(layout, compression, error, monkeypatch):
    monkeypatch.setattr(pyramid, "BLOCK", 512)
    image, path = (
        np.tile(tissue(0, 301), (4, 9, 1))[:1101, :2603],
        Path("out.ome.tif" if layout == "ome" else "out.tif"),
    )
    options = {"layout": layout, "compression": compression, "description": "<a & b>", "threads": 2}
    write_pyramid(path, lambda x, y, w, h: image[y : y + h, x : x + w], (2603, 1101), 0.3, **options)
    assert_pixel_sizes(path, 0.3)
    expected = Image.fromarray(image)
    with tifffile.TiffFile(path) as tiff:
        for level in tiff.series[0].levels:
            assert np.abs(level.asarray().astype(int) - expected).mean() < error
            expected = expected.reduce(2)
    with openslide.OpenSlide(path) as slide:
        assert (
            np.abs(np.asarray(slide.read_region((0, 0), 0, slide.dimensions))[..., :3] - image.astype(int)).mean()
            < error
        )
    assert (len(Slide(path).levels), Slide(path).microns_per_pixel) == (4 if layout == "ome" else 5, pytest.approx(0.3))


def test_an_interrupted_write_leaves_nothing(monkeypatch):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    monkeypatch.setattr(tifffile.TiffWriter, "write", interrupt)
    for render in (interrupt, lambda x, y, w, h: tissue(0, 64)):
        with pytest.raises(KeyboardInterrupt):
            write_pyramid(Path("out/a.tif"), render, (64, 64), None)
        assert not list(Path("out").iterdir())


def test_memory_does_not_grow_with_the_area():
    peaks, block = [], np.zeros((1024, 1024, 3), np.uint8)
    for side in (2048, 8192):
        tracemalloc.start()
        write_pyramid(Path(f"{side}.tif"), lambda *box: block, (side, side), None)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 3 * block.nbytes  # One unfinished block for each added level.


def test_an_upscaled_slide_equals_the_upscaled_image(trained, cli, refused):
    run, image = trained("sr/fast-smoke"), tissue(0, 301, 290)
    slide = write_vsi("patient.vsi", {"Label": np.zeros((400, 400, 3), np.uint8), "Jane": image})
    cli("upscale", run, slide, "--out", "out.tif", "--compression", "deflate", "--precision", 32)
    expected = to_pixels(histosynth.load(run, precision="32").upscale(to_tensor(image), tile=512))
    assert np.abs(tifffile.imread("out.tif").astype(int) - expected).max() <= 1
    assert_pixel_sizes("out.tif", 0.25 / 4)
    with tifffile.TiffFile("out.tif") as tiff:
        assert len(tiff.series) == 1
        assert "Not for diagnosis" in tiff.pages.first.description
        assert "patient" not in tiff.pages.first.description
    assert "--overwrite" in refused("upscale", run, slide, "--out", "out.tif")
    assert "end in .tif" in refused("upscale", run, slide, "--out", "out.png")
    assert "one slide at a time" in refused("upscale", run, ".", "--out", "elsewhere")


def test_glass_skips_the_network_without_showing_but_a_faint_cell_does_not(trained):
    model, sides = histosynth.load(trained("sr/srgan-smoke"), precision="32"), []
    image = np.full((256, 1024, 3), 240, np.uint8)
    image[100:103, 900:903] = 228
    expected = to_pixels(model.upscale(to_tensor(image)))
    model.network.register_forward_hook(lambda module, inputs, output: sides.append(inputs[0].shape[-1]))
    written = tifffile.imread(model.upscale_slide(write_tiff("a.tif", image), "out.tif", compression="deflate"))
    assert sum(side > 200 for side in sides) == 1
    inner = np.s_[64:-64, 64:-64]
    assert np.abs(written[inner].astype(int) - expected[inner])[:, 3072:].max() <= 1
    assert np.abs(written[inner][:, :3000].mean((0, 1)) - expected[inner][:, :3000].mean((0, 1))).max() <= 1


@pytest.mark.slow
def test_the_real_slide_is_tiled_and_upscaled(sample_data, trained):
    path = sample_data / "slides/CMU-1-Small-Region.svs"
    assert 10 < len(histosynth.tile(path, "tiles", downsample=1)["slides"][path.stem]["tiles"]) < 60
    out = histosynth.load(trained("sr/fast-smoke")).upscale_slide(path, "out")
    assert_pixel_sizes(out, 0.499 / 4)
    with openslide.OpenSlide(out) as ours, openslide.OpenSlide(path) as scan:
        assert ours.dimensions == (4 * 2220, 4 * 2967)
        assert not ours.associated_images
        reduced, scanned = (
            np.asarray(slide.read_region((0, 0), level, (2220, 2967)), float) for slide, level in ((ours, 2), (scan, 0))
        )
        assert np.abs(reduced - scanned).mean() < 4
