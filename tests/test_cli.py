"""Commands, flags, and what a mistake is met with."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml

import histosynth
from histosynth.cli.main import main
from tests.helpers import REPOSITORY, checkpoint, finish, image_folder, save, start, tissue

SMOKE = ("fit", "--config", "sr/fast-smoke")
ON_FOLDER = (*SMOKE, "--data", "ImageFolder", "--data.root", "images")


@pytest.mark.parametrize("word", ["--help", "recipes"])
def test_quick_commands_do_not_import_heavy_libraries(word):
    command = [sys.executable, "-X", "importtime", "-m", "histosynth", word]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "argparse" in imported
    assert not {"torch", "numpy", "lightning"} & imported
    assert ("sr/fast-small" if word == "recipes" else "upscale") in done.stdout


def test_flags_beat_configs_in_any_order_and_files_extend_recipes(capsys):
    Path("mine.yaml").write_text("\ufeffextends: SR/Fast-Smoke\r\nmodel:\r\n  init_args: {lr: 1e-4}\r\n")
    with pytest.raises(SystemExit):
        main(["fit", "--data.root=x", "--data.crop=40", "--data=ImageFolder", "--config=mine.yaml", "--print_config"])
    config = yaml.safe_load(capsys.readouterr().out)
    assert config["model"]["init_args"]["lr"] == 1e-4
    assert config["model"]["init_args"]["generator"]["init_args"]["width"] == 16
    assert (config["data"]["init_args"]["crop"], config["data"]["init_args"]["batch_size"]) == (40, 4)
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["fit"], "--config"),
        (["fit", "--config", "sr/fsat-smoke"], "Did you mean sr/fast-smoke?"),
        ([*SMOKE, "--trainer.max_step", 3], "Did you mean --trainer.max_steps?"),
        ([*SMOKE, "--model.lrr", 3], "lrr"),
        ([*SMOKE, "--data.batch_size", "many"], "batch_size"),
        ([*SMOKE, "--data.batch_size", 0], "batch_size must be above zero"),
        ([*SMOKE, "--data", "ImageFoldr"], "ImageFoldr"),
        ([*SMOKE, "--data.root", "images"], "--data ImageFolder"),
        ([*SMOKE, "--data.augment", "{Blurr: {}}"], "Blurr"),
        ([*SMOKE, "--data.augment", "{Blur: {limt: 3}}"], "limt"),
        ([*SMOKE, "--trainer.precision", "bf16-true"], "--trainer.precision"),
        ([*SMOKE, "--trainer.strategy", "fsdp"], "--trainer.strategy"),
        ([*SMOKE, "--trainer.num_nodes", 2], "torchrun"),
        ([*SMOKE, "--ckpt_path", "last.ckpt"], "histosynth resume"),
        (["fit", "--config", "sr/fast-small"], "--data.root"),
        (["fit", "--config", "sr/fast", "--data.root", "."], "--data ImageFolder"),
        (ON_FOLDER, "images does not exist"),
        (["test", "nowhere"], "nowhere does not exist"),
        (["resume", "."], "not a run folder"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(words, named, refused):
    assert named in refused(*words)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("model: [", "not valid YAML"),
        ("", "holds no settings"),
        ("extends: mine.yaml", "extends itself"),
        ("trainer: {max_steps: 1}\ntrainer: {devices: 1}", "`trainer` appears twice"),
        ("a: &a [*a]", "exceeds the limit"),
        ("extends: sr/fast-smoke\ntrainr: {devices: 1}", "trainr"),
    ],
)
def test_a_bad_config_file_is_named(text, named, refused):
    Path("mine.yaml").write_text(text)
    assert named in refused("fit", "--config", "mine.yaml")


def test_bad_images_are_named_before_training(refused):
    Path("images").mkdir()
    assert "holds no images" in refused(*ON_FOLDER)
    image_folder("images", 2)
    assert "too few images" in refused(*ON_FOLDER)
    image_folder("images/train", 8)
    assert "image0.png" in refused(*ON_FOLDER)
    for stray in Path("images").glob("*.png"):
        stray.unlink()
    image_folder("images/val", 1, first=20)
    image_folder("images/test", 1, first=30)
    save("images/train/odd.png", tissue(50, 20, 70))
    assert "train/odd.png (70x20)" in refused(*ON_FOLDER)
    Path("images/train/odd.png").write_bytes(Path("images/train/image0.png").read_bytes()[:500])
    assert "odd.png" in refused(*ON_FOLDER)
    assert not Path("runs").exists()


def test_an_existing_run_is_never_overwritten(trained, refused):
    run = trained("sr/fast-smoke")
    before = (run / "checkpoints/last.ckpt").read_bytes()
    assert "histosynth resume run" in refused(*SMOKE, "--run_dir", run)
    assert (run / "checkpoints/last.ckpt").read_bytes() == before


@pytest.mark.parametrize("damage", [lambda data: data[:5000], lambda data: data[:9000] + bytes(200) + data[9200:]])
def test_a_damaged_checkpoint_is_named(damage, trained, refused):
    file = trained("sr/fast-smoke") / "checkpoints/last.ckpt"
    file.write_bytes(damage(file.read_bytes()))
    for words in (["resume", "run"], ["test", file], ["upscale", file, "in", "--out", "out"]):
        assert "last.ckpt is truncated, damaged" in refused(*words)


def test_a_newer_format_is_refused(trained, refused):
    contents = checkpoint(trained("sr/fast-smoke"))
    contents["histosynth"]["format"] += 1
    torch.save(contents, "newer.ckpt")
    assert "Upgrade histosynth" in refused("test", "newer.ckpt")


@pytest.mark.parametrize(
    "generator",
    [
        "planted.Net",
        {"class_path": "planted.Net"},
        {"class_path": "torch.nn.Identity", "dict_kwargs": {"x": {"class_path": "subprocess.Popen"}}},
    ],
)
def test_a_stored_run_cannot_import_or_call_code_unasked(generator, trained, refused, monkeypatch):
    Path("planted.py").write_text("open('ran', 'w').close()")
    monkeypatch.syspath_prepend(Path.cwd())
    contents = checkpoint(trained("sr/fast-smoke"))
    contents["histosynth"]["config"]["model"]["init_args"]["generator"] = generator
    torch.save(contents, "stranger.ckpt")
    for words in (["test"], ["resume"], ["upscale", "in", "--out", "out"]):
        assert "--trust" in refused(words[0], "stranger.ckpt", *words[1:])
    assert not Path("ran").exists()


def test_a_pickled_object_is_not_opened(refused):
    torch.save({"histosynth": Path("object")}, "object.ckpt")
    assert "was not opened" in refused("test", "object.ckpt")


def test_a_users_network_needs_one_file_and_one_config(refused, cli, monkeypatch):
    Path("my_network.py").write_text(
        "from torch import nn\n"
        "class Net(nn.Sequential):\n"
        "    def __init__(self, scale: int):\n"
        "        super().__init__(nn.Conv2d(3, 3 * scale**2, 3, padding=1), nn.PixelShuffle(scale))\n"
    )
    generator = {"class_path": "my_network.Net", "init_args": {"scale": 2}}
    Path("mine.yaml").write_text(yaml.safe_dump({"extends": "sr/fast-smoke", "model.generator": generator}))
    finish(start("fit", "--config", "mine.yaml", "--run_dir", "run"))
    monkeypatch.syspath_prepend(Path.cwd())
    assert "--trust my_network" in refused("test", "run")
    cli("test", "run", "--trust", "my_network")
    assert histosynth.load("run").scale == 2


def test_the_workflow_for_users_names_real_recipes():
    workflow = yaml.safe_load((REPOSITORY / ".github/workflows/smoke-train.yml").read_text())
    listed = workflow["jobs"]["smoke-train"]["strategy"]["matrix"]["recipe"]
    assert set(listed) <= {recipe.name for recipe in histosynth.recipes()}
