"""Reading and tiling slides."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage.filters.rank import entropy
from skimage.morphology import disk

import histosynth
from data_modules.images import read_image
from data_modules.slides import tiling
from data_modules.slides.entropy import mean_entropy
from data_modules.slides.reader import Slide, is_slide
from data_modules.slides.view import SlideView
from tests.helpers import checkpoint, save, tissue
from tests.slide_files import levels_of, write_tiff, write_vsi

SCAN = tissue(0, 301, 421)
LABEL = np.full((500, 500, 3), (255, 0, 0), np.uint8)
TILE = ("tile", "--out", "tiles", "--size", 64, "--downsample", 2)


def half_glass(seed=0):
    image = np.full((384, 512, 3), 246, np.uint8)
    image[:, :256] = np.tile(tissue(seed, 64), (6, 4, 1))
    return image


@pytest.mark.parametrize(
    "write",
    [
        lambda: write_vsi("a.vsi", {"Label": LABEL, "20x": SCAN, "small": SCAN[:130, :140]}, 0.5),
        lambda: write_vsi("B.VSI", {"20x": SCAN}, 0.5),
        lambda: write_tiff("a.TIF", SCAN),
        lambda: write_tiff("a.ome.tif", SCAN, ome=True),
    ],
)
def test_every_format_gives_the_scan_at_every_level(write):
    path = write()
    slide = Slide(path)
    assert is_slide(path)
    assert slide.microns_per_pixel == pytest.approx(0.5)
    for level, expected in enumerate(levels_of(SCAN, 3)):
        view = SlideView(slide, 2**level)
        error = np.abs(view.read(0, 0, view.width, view.height).astype(int) - expected)
        assert error.max() == 0 if level < len(slide.levels) else error.mean() < 6
        assert view.microns_per_pixel == pytest.approx(0.5 * 2**level)


@pytest.mark.parametrize("microns", [0.35, 0.7, 1.5])
def test_a_view_between_levels_joins_up(microns):
    view = SlideView.at(Slide(write_tiff("a.tif", SCAN)), microns)
    whole = view.read(0, 0, view.width, view.height).astype(int)
    assert view.width == pytest.approx(421 * 0.5 / microns, abs=1.5)
    assert np.abs(view.read(31, 17, 50, 60) - whole[17:77, 31:81]).max() <= 1
    box = (0, 0, min(421, view.width * microns / 0.5), min(301, view.height * microns / 0.5))
    assert np.abs(whole - Image.fromarray(SCAN).resize((view.width, view.height), Image.BILINEAR, box)).mean() < 3


def test_the_scene_is_printed_and_can_be_chosen_but_never_the_label(cli, refused, caplog):
    write_vsi("a.vsi", {"Label": LABEL, "20x": SCAN, "second": SCAN[:130, :140]})
    cli(*TILE, "a.vsi", "--scene", "Second")
    assert "scene 2 (second), 140 x 130 px, 0.25 microns per pixel" in caplog.text
    assert "1 (20x), 421 x 301 px" in caplog.text
    assert "Its scans are: 1 (20x)" in refused(*TILE, "a.vsi", "--scene", 0)
    write_vsi("b.vsi", {"Overview": LABEL})
    assert "only a label or overview" in refused(*TILE, "b.vsi")
    write_vsi("c.vsi", {"Label": LABEL[:301, :421], "20x": SCAN})
    assert "equal size" in refused(*TILE, "c.vsi")


def test_damaged_and_unsuitable_slides_are_named_before_anything_is_written(refused):
    shutil.copy(write_vsi("a.vsi", {"20x": SCAN}), "alone.vsi")
    assert "companion folder _alone_" in refused(*TILE, "alone.vsi")
    for slide, file in (("a.vsi", Path("_a_/stack10001/frame_t.ets")), ("b.tif", write_tiff("b.tif", SCAN))):
        whole = file.read_bytes()
        for length in (len(whole) - 30, len(whole) // 2, 10):
            file.write_bytes(whole[:length])
            assert "truncated" in refused(*TILE, slide)
    assert "cannot be read reliably" in refused(*TILE, write_vsi("raw.vsi", {"20x": SCAN}, codec=0))
    assert "fluorescence" in refused(*TILE, write_tiff("dark.tif", SCAN // 8))
    assert "not a tiled slide" in refused(*TILE, save("plain.tif", SCAN))
    unknown = write_vsi("unknown.vsi", {"20x": SCAN}, microns=None)
    assert "--slide_microns_per_pixel" in refused(*TILE[:5], unknown, "--microns_per_pixel", 1)
    assert not Path("tiles").exists()
    assert (
        histosynth.tile(unknown, "tiles", size=64, microns_per_pixel=1, slide_microns_per_pixel=0.25)["slides"][
            "unknown"
        ]["downsample"]
        == 4
    )


def test_glass_and_unscanned_areas_give_no_tiles(refused):
    rgba = np.dstack([half_glass(), np.full((384, 512), 255, np.uint8)])
    rgba[:128, :, 3] = 0
    manifest = histosynth.tile(write_tiff("a.tif", rgba, levels=1), "out", size=64, downsample=2)
    assert {(tile["x"], tile["y"]) for tile in manifest["slides"]["a"]["tiles"]} == {
        (x, y) for x in (0, 128) for y in (128, 256)
    }
    assert "No tissue was found in blank.tif" in refused(*TILE, write_tiff("blank.tif", half_glass()[:, 256:]))


@pytest.mark.parametrize("columns", [0, 60, 120, 256])
def test_sampled_entropy_is_scikit_images(columns):
    tile = np.random.default_rng(0).integers(244, 247, (256, 256, 3), np.uint8)
    tile[:, :columns] = tissue(1, 256)[:, :columns]
    exact = entropy(np.array(Image.fromarray(tile).convert("L")), disk(20)).mean()
    assert mean_entropy(tile, threshold=exact) == pytest.approx(exact, abs=0.01)
    assert mean_entropy(tile, threshold=-1) == pytest.approx(exact, abs=0.15)


def files_in(folder):
    return {file.relative_to(folder): file.read_bytes() for file in Path(folder).rglob("*.*") if file.name != ".lock"}


def test_tiling_continues_after_an_interruption(monkeypatch, refused):
    slide, options = write_vsi("a.vsi", {"20x": half_glass()}), {"size": 32, "downsample": 2}
    manifest = histosynth.tile(slide, "whole", **options)
    first = manifest["slides"]["a"]["tiles"][5]
    expected = levels_of(half_glass(), 2)[1][first["y"] // 2 :, first["x"] // 2 :][:32, :32]
    assert np.array_equal(read_image(Path("whole/tiles/a", first["file"])), expected)
    assert json.loads(Path("whole/manifest.json").read_text()) == manifest

    calls = []

    def failing_once(*args):
        calls.append(None)
        if len(calls) == 30:
            raise KeyboardInterrupt
        return mean_entropy(*args)

    monkeypatch.setattr(tiling, "mean_entropy", failing_once)
    with pytest.raises(KeyboardInterrupt):
        histosynth.tile(slide, "parts", **options)
    assert "did not finish" in refused("fit", "--config", "sr/fast-small", "--data.root", "parts")
    before = len(calls)
    histosynth.tile(slide, "parts", **options)
    assert len(calls) - before == 48 - 24
    assert files_in("parts") == files_in("whole")
    assert "other settings" in refused("tile", slide, "--out", "parts")
    assert "another slide" in refused(
        "tile", write_tiff("a.tif", SCAN), "--out", "parts", "--size", 32, "--downsample", 2
    )


def test_tiles_train_split_by_slide_and_carry_their_scale():
    Path("slides").mkdir()
    for number in range(4):
        write_tiff(f"slides/s{number}.tif", tissue(number, 256))
    histosynth.tile("slides", "tiles", size=64, microns_per_pixel=1)
    run = histosynth.fit("sr/bicubic-small", {"data.root": "tiles"})
    splits = json.loads((run / "splits.json").read_text())
    assert [len({name.partition("/")[0] for name in names}) for names in splits.values()] == [2, 1, 1]
    assert checkpoint(run)["histosynth"]["microns_per_pixel"] == pytest.approx(1)
    output = Slide(histosynth.load(run).upscale_slide("slides/s0.tif", "out"))
    assert (output.levels[0], output.microns_per_pixel) == ((128, 128), pytest.approx(1))


@pytest.mark.slow
def test_the_real_fluorescence_slide_opens_and_is_refused(sample_data, refused):
    path = sample_data / "slides/vsi-ets-test-jpg2k.vsi"
    assert Slide(path).levels == [(1645, 1682)]
    assert "2 channel(s) of uint16, like a fluorescence slide" in refused(*TILE, path)
