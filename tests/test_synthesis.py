"""That synthesis learns, and `generate`."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import histosynth
from data_modules.images import read_image
from data_modules.tensors import to_tensor
from tests.helpers import image_folder, metrics, save, tissue

QUIET = {"checkpoint.every_steps": None, "trainer.log_every_n_steps": 50}


def read_all(folder):
    return torch.stack([to_tensor(read_image(file)) for file in sorted(Path(folder).glob("*.png"))])


@pytest.fixture(scope="module")
def two_stains(tmp_path_factory):
    """Two classes that differ in colour, one three times as common as the other."""
    root = tmp_path_factory.mktemp("stains")
    for number in range(80):
        name, order = ("Green", [1, 0, 1]) if number % 4 == 0 else ("pink", [0, 1, 2])
        save(
            root / name / f"{number}.png",
            (tissue(number, 32)[:16, :16] * [1, 0.8, 1]).astype(np.uint8)[..., order].copy(),
        )
    return {"data": "ImageFolder", "data.root": root, "model.size": 16, "model.conditional": True, "data.batch_size": 8}


@pytest.fixture(scope="module")
def conditional(two_stains, tmp_path_factory):
    flags = two_stains | QUIET | {"trainer.max_steps": 250, "trainer.val_check_interval": 250}
    return histosynth.fit("synthesis/fast-smoke", flags, run_dir=tmp_path_factory.mktemp("run"))


def greenness(images):
    return (images[:, 1].float() - images[:, 0].float()).mean((1, 2))


def test_the_fast_recipe_learns_each_class(conditional):
    model = histosynth.load(conditional)
    assert greenness(model.generate(16, label="green")).mean() > 20
    assert greenness(model.generate(16, label="pink")).mean() < -20
    scores = histosynth.test(conditional, {"scores.samples": 64}).scores
    assert scores["usefulness_auc_random"] > 0.9
    assert scores["real_usefulness_auc_random"] > 0.9


def test_the_hybrid_learns_each_class(two_stains):
    flags = two_stains | QUIET | {"trainer.max_steps": 200, "trainer.val_check_interval": 10, "trainer.precision": 32}
    run = histosynth.fit("synthesis/hybrid-smoke", flags)
    distances = [row["val/fid_random"] for row in metrics(run) if "val/fid_random" in row]
    assert min(distances) < distances[0] / 2
    model = histosynth.load(run)
    assert greenness(model.generate(16, label=0)).mean() > greenness(model.generate(16, label=1)).mean() + 20


@pytest.mark.parametrize("recipe", ["synthesis/fast-smoke", "synthesis/hybrid-smoke"])
def test_a_seed_repeats_whatever_the_batch_size_and_count(recipe, trained, cli):
    run = trained(recipe)
    cli("generate", run, "--count", 21, "--seed", 5, "--out", "many")
    cli("generate", run, "--count", 18, "--seed", 5, "--out", "few", "--batch_size", 7)
    many = read_all("many")
    assert sorted(file.name for file in Path("many").iterdir()) == [f"{number:06d}.png" for number in range(21)]
    assert torch.equal(many[:18], read_all("few"))
    assert torch.equal(many[:1], histosynth.load(run).generate(1, seed=5))
    assert len(torch.cat([many, histosynth.load(run).generate(21, seed=6)]).unique(dim=0)) == 42


def test_labels_follow_the_training_set_and_are_written(conditional, cli):
    cli("generate", conditional, "--count", 200, "--out", "out")
    green = torch.tensor([name == "Green" for name in json.loads(Path("out/labels.json").read_text()).values()])
    assert green.float().mean().item() == pytest.approx(0.25, abs=0.1)
    assert greenness(read_all("out")[green]).mean() > 20 > -20 > greenness(read_all("out")[~green]).mean()


def test_truncation_narrows_and_interpolation_connects(conditional):
    model = histosynth.load(conditional, precision="32")
    spread = [model.generate(48, label="pink", truncation=psi).float().std(0).mean() for psi in (0, 1)]
    assert spread[0] < spread[1]
    keys, walk = model.generate(3, label="pink").float(), model.generate(17, label="pink", interpolate=7).float()
    assert (walk[::8] - keys).abs().max() <= 1
    assert walk.diff(dim=0).abs().mean() < keys.diff(dim=0).abs().mean() / 2


def test_mistakes_are_named_and_outputs_kept(conditional, trained, cli, refused):
    generate = ("generate", conditional, "--out", "out", "--count")
    assert "Its classes are Green, pink" in refused(*generate, 2, "--label", "blue")
    assert "count must be above zero" in refused(*generate, 0)
    assert "no classes" in refused(
        "generate", trained("synthesis/fast-smoke"), "--out", "out", "--count", 1, "--label", 0
    )
    assert "needs a synthesis run" in refused("generate", "bicubic", "--out", "out", "--count", 1)
    assert "needs a sr run" in refused("upscale", conditional, "in", "--out", "out")
    cli(*generate, 3)
    save("out/notes.png", np.zeros((1, 1), np.uint8))
    assert "--overwrite" in refused(*generate, 1)
    cli(*generate, 1, "--overwrite")
    assert sorted(file.name for file in Path("out").iterdir()) == ["000000.png", "labels.json", "notes.png"]
    fit = ("fit", "--config", "synthesis/fast-smoke")
    assert "--model.size 64" in refused(*fit, "--model.size", 64)
    assert "class folder" in refused(
        *fit,
        "--model.conditional",
        "true",
        "--data",
        "ImageFolder",
        "--data.root",
        image_folder("flat"),
    )
