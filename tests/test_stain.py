"""That translators learn, that bad ones are caught, and `translate`."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch
from PIL import Image
from skimage.color import rgb2lab

import histosynth
from data_modules.phantoms.tissue import draw_tissue
from data_modules.tensors import to_pixels, to_tensor
from data_modules.unpaired_folders import UnpairedFolders
from data_modules.vsi_tiles import VSITiles
from histosynth.metrics.positive_nuclei import positive_counts
from histosynth.tasks.stain.colour import reinhard
from histosynth.tasks.stain.layers import RGBTranslator
from tests.helpers import assert_same_training, checkpoint, save, tissue
from tests.plugins import callback
from tests.slide_files import write_tiff, write_vsi
from tests.test_pyramids import assert_pixel_sizes

RECIPES = ["stain/fast-smoke", "stain/cyclegan-smoke", "stain/xai_cyclegan-smoke"]


def half_glass(height, width):
    image = tissue(0, height, width)
    image[:, width // 2 :] = 246
    return image


@pytest.mark.parametrize("recipe", RECIPES)
def test_unpaired_training_moves_towards_the_true_stain(recipe):
    length = {"trainer.max_steps": 200, "trainer.val_check_interval": 200, "checkpoint.every_steps": None}
    scores = histosynth.test(histosynth.fit(recipe, length)).scores
    untouched = np.abs(draw_tissue(64, 0).render("he") / 255 - draw_tissue(64, 0).render("p63") / 255).mean()
    assert scores["chroma_moved"] > 0.6
    assert scores["mae"] < 0.75 * untouched
    assert ("cycle_ssim" in scores) == ("reverse_kid_random" in scores) == ("fast" not in recipe)


def add_cells(rgb):
    rgb = rgb.clone()
    for y, x in np.ndindex(5, 5):
        rgb[..., 4:, 4:][..., y::14, x::14] = 0.2
    return rgb


def remove_detail(rgb):
    return torch.nn.functional.avg_pool2d(rgb, 21, 1, 10, count_include_pad=False)


@pytest.mark.parametrize(
    ("generator", "failed"),
    [
        (lambda rgb: rgb, None),
        (lambda rgb: rgb.flip(1) ** 0.8, None),
        (lambda rgb: 1 - rgb, "inverted"),
        (add_cells, "added_structure"),
        (lambda rgb: rgb.lerp(add_cells(rgb), 0.4 * (rgb.amin(1, keepdim=True) > 0.95)), "lumen_texture"),
        (remove_detail, "lost_structure"),
        (lambda rgb: rgb * 0.7, "glass_darkening"),
        (lambda rgb: rgb + 0.08 * torch.randn_like(rgb[:, :1]) * (rgb.amin(1, keepdim=True) > 0.9), "glass_texture"),
    ],
)
def test_planted_generators_trip_the_medical_checks(generator, failed, trained, monkeypatch, caplog):
    run = trained("stain/fast-smoke")
    monkeypatch.setattr(RGBTranslator, "forward", lambda self, rgb: generator(rgb))
    results = histosynth.test(run)
    assert results.scores["stain_flag"] == bool(failed) == ("changes the tissue" in caplog.text)
    assert not failed or failed in results.protocol["failed_checks"]


def test_positive_nuclei_are_counted():
    from scipy.ndimage import label

    phantom = draw_tissue(192, 0)
    truth, he = (to_tensor(phantom.render(stain))[None] for stain in ("p63", "he"))
    true, found, drawn, right = positive_counts(truth, truth)[0].tolist()
    assert true == found == drawn == right == pytest.approx(label(phantom.basal > 0.5)[1], rel=0.1)
    assert positive_counts(he, truth)[0].tolist() == [true, 0, 0, 0]
    assert positive_counts(truth.flip(2), truth)[0, 1] < true / 3


def test_reinhard_transfer_reaches_the_wanted_statistics():
    result = reinhard(to_tensor(tissue())[None] / 255, torch.tensor([60.0, 5, 10]), torch.tensor([8.0, 3, 4]))
    lab = rgb2lab(result[0].permute(1, 2, 0))
    assert np.allclose([lab.mean((0, 1)), lab.std((0, 1))], [[60, 5, 10], [8, 3, 4]], atol=0.05)


@pytest.mark.parametrize("recipe", ["stain/fast-smoke", "stain/cyclegan-smoke"])
def test_two_ranks_resume_exactly_with_their_own_pools(recipe):
    run = histosynth.fit(recipe, {"trainer.devices": 2, "trainer.max_steps": 4})
    histosynth.resume(run, {"trainer.max_steps": 8})
    assert_same_training(run, histosynth.fit(recipe, {"trainer.devices": 2, "trainer.max_steps": 8}))


@pytest.mark.parametrize("tile", [64, 100])
@pytest.mark.parametrize(("recipe", "most"), [(RECIPES[0], 1), (RECIPES[1], 1), (RECIPES[2], 8)])
def test_tiles_agree_with_the_whole_image(recipe, most, tile, trained):
    """Frozen attention keeps only a sample of the positions, so xAI-CycleGAN differs more."""
    model, image = histosynth.load(trained(recipe), precision="32"), to_tensor(half_glass(171, 233))
    assert (model.translate(image, tile=tile).int() - model.translate(image)).abs().max() <= most


def test_files_are_marked_and_both_directions_work(trained, cli, refused):
    run, image = trained("stain/cyclegan-smoke"), tissue(0, 5, 43)
    assert "not for diagnosis" in cli("translate", run, save("in/a.png", image).parent, "--out", "out", "--reverse")
    written, model = Image.open("out/a.png"), histosynth.load(run)
    assert "Not for diagnosis" in written.text["Description"]
    assert np.array_equal(written, to_pixels(model.translate(to_tensor(image), reverse=True)))
    assert not np.array_equal(written, to_pixels(model.translate(to_tensor(image))))
    assert "one way only" in refused(
        "translate", trained("stain/fast-smoke", "fast"), "in", "--out", "new", "--reverse"
    )


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_slide_shows_no_seams(recipe, trained):
    image = np.tile(tissue(0, 64), (5, 18, 1))
    model = histosynth.load(trained(recipe), precision="32")
    out = tifffile.imread(model.translate_slide(write_tiff("in.tif", image), "out.tif", compression="deflate")).astype(
        int
    )
    assert np.abs(out[:, 192:640] - out[:, 512:960]).max() <= 1  # The input repeats, across the joins too.
    assert_pixel_sizes("out.tif", 0.5)


def test_slides_train_by_case_and_are_translated_at_that_scale(cli, refused):
    Path("slides").mkdir()
    for case in range(4):
        for name, stain in ((f"{case}_H&E", "he"), (f"{case}-P63", "p63")):
            scan = draw_tissue(256, 2 * case + len(stain), tumour=stain == "he").render(stain)
            write_vsi(f"slides/{name}.vsi", {"20x": np.hstack([scan, scan[::-1]]).repeat(2, 0).repeat(2, 1)})
    data = ("--data", "VSITiles", "--data.root", "slides", "--data.microns_per_pixel", 0.5)
    cli("fit", "--config", "stain/fast-smoke", *data, "--trainer.max_steps", 2, "--run_dir", "run")
    cases = [{name[0] for name in names} for names in json.loads(Path("run/splits.json").read_text()).values()]
    assert [len(split) for split in cases] == [2, 1, 1]
    assert checkpoint("run")["histosynth"]["microns_per_pixel"] == 0.5
    cli("translate", "run", "slides/0_H&E.vsi", "--out", "out", "--layout", "ome")
    assert tifffile.imread("out/0_H&E.ome.tif").shape == (256, 512, 3)
    assert_pixel_sizes("out/0_H&E.ome.tif", 0.5)
    assert "--slide_microns_per_pixel" in refused(
        "translate", "run", write_tiff("plain.tif", tissue(0, 256), None), "--out", "out"
    )
    assert "exactly one of HE and Ki67" in refused(
        "fit", "--config", "stain/fast-smoke", *data, "--data.target_stain", "Ki67"
    )


def test_the_authors_tile_folders_keep_a_case_on_one_side(caplog):
    names = [f"train/{stain}/{case}_{stain}_x0_y0.png" for stain in ("HE", "p63") for case in range(4)]
    for number, name in enumerate([*names, "test/he/3_HE_x9_y0.png", "test/p63/7_p63_x0_y0.png"]):
        save(f"tiles/{name}", tissue(number))
    data = VSITiles("tiles")
    data.open_for_training()
    assert "train/p63/3_p63_x0_y0.png" in caplog.text
    assert "3" not in {record.group for split in ("train", "val") for record in data.splits[split].records}
    assert data.splits["val"].domains.keys() == {"source", "target"}


def test_registered_pairs_stay_together_and_are_scored(refused):
    for number in range(20):
        for stain in ("he", "p63"):
            save(f"{stain}/{number}.{'png' if stain == 'he' else 'TIF'}", draw_tissue(32, number).render(stain))
    data = UnpairedFolders("he", "p63")
    data.open_for_training()
    for images in data.splits.values():
        source, target = ({Path(record.name).stem for record in part.records} for part in images.domains.values())
        assert source == target
    flags = {"data": "UnpairedFolders", "data.source": "he", "data.target": "p63", "trainer.max_steps": 1}
    run = histosynth.fit("stain/fast-smoke", flags)
    assert "psnr" not in histosynth.test(run).scores
    paired = histosynth.test(run, {"data.paired": True})
    assert paired.scores["reinhard_psnr"] > paired.scores["psnr"]
    assert paired.protocol["split_by"].startswith("image")
    Path("p63/7.TIF").unlink()
    assert "source/7.png" in refused("test", run, "--data.paired", "true")
    assert "does not suit" in refused("fit", "--config", "stain/fast-smoke", "--data", "TissuePhantoms")


@pytest.mark.slow
def test_the_real_slides(sample_data, trained, cli, refused):
    run = trained("stain/cyclegan-smoke")
    cli("translate", run, sample_data / "slides/CMU-1-Small-Region.svs", "--out", "out.tif")
    assert tifffile.imread("out.tif").shape == (2967, 2220, 3)
    assert_pixel_sizes("out.tif", 0.499)
    assert "fluorescence" in refused(
        "translate", run, sample_data / "slides/vsi-ets-test-jpg2k.vsi", "--out", "vsi.tif"
    )


@pytest.mark.parametrize(("kids", "best"), [([0.4, -0.004, 0.002, -0.001], 4), ([0.4, 0.1, 0.3, 0.2], 2)])
def test_a_kid_below_zero_does_not_make_an_early_checkpoint_the_best(kids, best):
    scripted = callback("ScriptedScores", name="val/kid_random", values=kids)
    run = histosynth.fit("stain/fast-smoke", {"trainer.max_steps": 4, "trainer.val_check_interval": 1} | scripted)
    assert checkpoint(run, "best")["global_step"] == best
