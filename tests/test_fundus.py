"""The segmenter, `annotate`, and both fundus synthesis models."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage
from skimage.morphology import skeletonize

import histosynth
from histosynth.tasks.fundus import VAEGAN
from histosynth.tasks.fundus.svv import SVV
from tests.helpers import checkpoint, fundus_folder, metrics, retina, save

SAMPLERS = ["fundus/vae_gan-smoke", "fundus/fast-smoke"]
EIGHT_WAYS = np.ones((3, 3))


def pixels(path):
    return np.asarray(Image.open(path))


@pytest.fixture(scope="module")
def segmenters(tmp_path_factory):
    flags = {"trainer.max_steps": 120, "trainer.val_check_interval": 120}
    return {
        kind: histosynth.fit(
            "fundus/segmenter-smoke", flags | {"model.masks": [kind]}, run_dir=tmp_path_factory.mktemp(kind)
        )
        for kind in ("vessels", "discs")
    }


def test_photographs_become_a_training_folder_with_masks_at_their_own_size(segmenters, cli, refused):
    def framed(array):
        return np.pad(array, [(6, 10), (30, 20), (0, 0)][: array.ndim])

    for seed in range(100, 120):
        save(f"photos/clinic/{seed}.tif", framed(retina(seed)[0]))
    for run in segmenters.values():
        cli("annotate", run, "photos", "--out", "retinas")
    for kind in segmenters:
        found, truth = pixels(f"retinas/{kind}/clinic/100.png") > 0, framed(retina(100)[1][kind])
        assert 2 * (found & truth).sum() / (found.sum() + truth.sum()) > 0.75
        assert Path(f"retinas/overlay-{kind}.png").exists()
    assert np.array_equal(pixels("retinas/images/clinic/100.png"), framed(retina(100)[0]))
    assert "--overwrite" in refused("annotate", segmenters["discs"], "photos", "--out", "retinas")

    run = histosynth.fit(
        "fundus/vae_gan-smoke", {"data": "FundusFolder", "data.root": "retinas", "trainer.max_steps": 2}
    )
    assert histosynth.test(run).protocol["masks"] == {"vessels": "model-labelled", "discs": "model-labelled"}


def test_annotate_keeps_other_photographs_and_training_skips_what_it_did_not_find(segmenters, cli, refused):
    from data_modules.fundus.folder import FundusFolder

    fundus_folder("root")
    shutil.rmtree("root/discs")
    save("root/images/eye3.png", np.zeros((64, 64, 3), np.uint8))
    cli("annotate", segmenters["discs"], "root", "--out", "root")
    assert {"eye3.png", "eye4.png"} & {r.name for r in FundusFolder(root="root").listing["train"]} == {"eye4.png"}
    save("other/eye4.png", retina(99)[0])
    assert "another photograph" in refused("annotate", segmenters["discs"], "other", "--out", "root", "--overwrite")
    assert np.array_equal(pixels("root/images/eye4.png"), retina(4)[0])


def test_the_segmenters_scores_are_those_of_its_masks(segmenters):
    run = segmenters["vessels"]
    model, scores = histosynth.load(run, precision="32"), histosynth.test(run).scores
    dices = []
    for name in json.loads((run / "splits.json").read_text())["test"]:
        image, masks = retina(int(name.split()[1]))
        found = model.annotate(torch.from_numpy(image).permute(2, 0, 1))["vessels"].numpy()
        dices.append(2 * (found & masks["vessels"]).sum() / (found.sum() + masks["vessels"].sum()))
    assert scores["vessels_dice"] == pytest.approx(np.mean(dices), abs=0.01)
    assert scores["vessels_auc"] > 0.97


def test_the_published_networks_have_the_published_sizes():
    with torch.device("meta"):
        task = VAEGAN().eval()
        assert task.discriminator(torch.zeros(1, 5, 256, 256)).shape == (1, 1, 16, 16)
        assert task.generator(torch.zeros(2, 33)).shape == (2, 5, 256, 256)
    networks = (task.encoders[0], task.generator.decoders[0], task.generator.translator, task.discriminator)
    sizes = [sum(weight.numel() for weight in network.parameters()) for network in networks]
    assert [round(size / 1e6, 1) for size in sizes[:3]] == [5.0, 3.0, 4.6]
    assert sizes[3] == 94_977


def test_svv_follows_its_definition():
    truth = retina(0, 128)[1]["vessels"]
    blurred = ndimage.gaussian_filter(truth.astype(np.float32), 1)
    layer, chances = SVV(), torch.from_numpy(blurred)[None, None]
    assert layer.kernel.sum() == 4
    response = ndimage.convolve(blurred.astype(float), layer.kernel[0, 0].numpy(), mode="constant")
    values = 1 / (1 + np.exp(-(response - response.mean()) / np.sqrt(response.var() + 1e-3)))
    masks = [layer(chances, torch.tensor([tau]))[0, 0].numpy() > 0 for tau in (0.2, 0.3, 0.4)]
    assert [(mask != (values < tau)).sum() for mask, tau in zip(masks, (0.2, 0.3, 0.4), strict=True)] == [0, 0, 0]
    assert masks[0].sum() < masks[1].sum() < masks[2].sum()
    assert masks[1][truth].mean() > 0.8
    assert not layer(torch.zeros_like(chances), torch.tensor([0.4])).any()


def test_each_epoch_gives_30_percent_to_the_discriminators():
    flags = {"data.count": 27, "data.batch_size": 2, "trainer.max_steps": 14, "trainer.log_every_n_steps": 1}
    rows = metrics(histosynth.fit("fundus/vae_gan-smoke", flags))  # 21 training images make 10 batches.
    assert [row["step"] for row in rows if "train/discriminator" in row] == [1, 2, 3, 11, 12, 13]
    assert [row["step"] for row in rows if "train/l1" in row] == [4, 5, 6, 7, 8, 9, 10, 14]


def test_the_vae_gan_learns_masks_and_images():
    flags = {"model.schedule": "alternate", "model.width": 8, "data.resize": 32, "trainer.val_check_interval": 120}
    rows = metrics(histosynth.fit("fundus/vae_gan-smoke", flags | {"trainer.max_steps": 120}))
    assert all(
        rows[-1][f"train/{loss}"] < 0.7 * rows[0][f"train/{loss}"] for loss in ("l1", "vessels", "discs", "link")
    )


def test_the_ablations_leave_their_parts_out(cli, refused):
    flags = {"model.svv": False, "model.disc": False, "model.upsampling": "resize", "trainer.max_steps": 3}
    run = histosynth.fit("fundus/vae_gan-smoke", flags)
    cli("generate", run, "--count", 1, "--out", "out")
    assert sorted(folder.name for folder in Path("out").iterdir()) == ["images", "vessels"]
    assert not [name for name in checkpoint(run)["state_dict"] if name.startswith("encoders.1")]
    assert "SVV" in refused("generate", run, "--count", 1, "--out", "more", "--tau", 0.3)
    assert "segmenter_auc" in histosynth.test(run).scores


@pytest.mark.parametrize("recipe", SAMPLERS)
def test_generate_writes_each_image_with_its_masks(recipe, trained, cli, refused):
    run = trained(recipe)
    cli("generate", run, "--count", 3, "--out", "out", "--seed", 4)
    model = histosynth.load(run)
    drawn = model.generate_annotated(20, seed=4, batch_size=7)
    assert np.array_equal(pixels("out/images/000002.png"), drawn["images"][2].permute(1, 2, 0))
    for kind in ("vessels", "discs"):
        assert np.array_equal(pixels(f"out/{kind}/000002.png"), drawn[kind][2] * 255)
    thin, thick = (model.generate_annotated(8, tau=tau)["vessels"] for tau in (0.2, 0.4))
    assert (thick >= thin).all()
    assert thick.sum() > thin.sum()
    assert torch.equal(model.generate(5, seed=4, interpolate=3)[4], drawn["images"][1])
    assert "between 0 and 0.5" in refused("generate", run, "--count", 1, "--out", "more", "--tau", 3)


@pytest.mark.parametrize("recipe", SAMPLERS)
def test_the_users_own_masks_are_painted(recipe, trained, cli, refused):
    run, own = trained(recipe), fundus_folder("own", 2)
    cli("generate", run, "--count", 3, "--out", "beside", "--masks", own)
    shutil.rmtree(own / "images")
    cli("generate", run, "--count", 3, "--out", "alone", "--masks", own)
    for folder in ("beside", "alone"):
        for number, eye in enumerate((0, 1, 0)):
            assert ((pixels(f"{folder}/vessels/{number:06d}.png") > 0) != retina(eye)[1]["vessels"]).sum() <= 4
    save("own/vessels/eye0.png", np.eye(20, 30, dtype=bool))
    assert "squares" in refused("generate", run, "--count", 1, "--out", "more", "--masks", own)


def test_grown_trees_are_connected_branch_meet_at_the_disc_and_are_new():
    flags = {"data.size": 128, "data.resize": 128, "trainer.max_steps": 1, "scores.samples": 16}
    run = histosynth.fit("fundus/fast-smoke", flags)
    drawn = histosynth.load(run).generate_annotated(16)
    real = np.stack([retina(seed, 128)[1]["vessels"] for seed in range(24)])
    for image, vessels, disc in zip(*(drawn[part].numpy() for part in ("images", "vessels", "discs")), strict=True):
        parts = ndimage.label(vessels, EIGHT_WAYS)[0]
        assert np.isin(parts[vessels], parts[vessels & disc]).mean() > 0.995
        skeleton = skeletonize(vessels)
        assert (skeleton & ~disc & (ndimage.convolve(skeleton * 1, EIGHT_WAYS) > 3)).sum() > 10
        assert (2 * (real & vessels).sum((1, 2)) / (real.sum((1, 2)) + vessels.sum())).max() < 0.4
        near = ndimage.binary_dilation(vessels, iterations=2) & ~vessels & ~disc & image.any(0)
        assert image[1][vessels & ~disc].mean() < 0.85 * image[1][near].mean() < image[1][disc & ~vessels].mean() * 0.7
    assert drawn["vessels"].float().mean() == pytest.approx(real.mean(), rel=0.2)
    assert histosynth.test(run).scores["tree_memorisation_flag"] == 0


def test_the_painter_learns_what_the_sketch_lacks():
    def beside(vessels):
        return ndimage.binary_dilation(vessels) & ~vessels

    fundus_folder("root", 20)
    for seed in range(20):
        image, masks = retina(seed)
        save(
            f"root/images/eye{seed}.png",
            image + np.uint8([0, 0, 80]) * (beside(masks["vessels"]) & masks["field"])[..., None],
        )
    flags = {"data": "FundusFolder", "data.root": "root", "trainer.max_steps": 100, "trainer.val_check_interval": 100}
    drawn = histosynth.load(histosynth.fit("fundus/fast-smoke", flags | {"model.lr": 5e-3})).generate_annotated(1)
    blue, vessels = drawn["images"][0, 2].numpy(), drawn["vessels"][0].numpy()
    assert np.median(blue[beside(vessels)]) > np.median(blue[beside(beside(vessels) | vessels)]) + 30


def test_commands_name_the_run_that_they_need(trained, refused):
    assert "for `annotate`" in refused("generate", trained("fundus/segmenter-smoke"), "--count", 1, "--out", "out")
    assert "fundus/segmenter" in refused("annotate", trained("fundus/fast-smoke", "fast"), ".", "--out", "out")
    assert "no tau" in refused(
        "generate", trained("synthesis/fast-smoke", "s"), "--count", 1, "--out", "o", "--tau", 0.3
    )
    shutil.rmtree(fundus_folder("root") / "discs")
    flags = ["--data", "FundusFolder", "--data.root", "root"]
    assert "no masks of its discs" in refused("fit", "--config", "fundus/fast-smoke", *flags)
