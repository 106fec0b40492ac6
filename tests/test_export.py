"""safetensors, ONNX and the model card."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from safetensors.torch import save_file

import histosynth
from data_modules import errors
from data_modules.tensors import to_tensor
from histosynth.inference import onnx_file
from tests.helpers import REPOSITORY, image_folder, retina, save, tissue

SMOKE = [recipe.name for recipe in histosynth.recipes() if recipe.name.endswith("-smoke")]
NO_NETWORK = ["sr/bicubic-smoke", "sr/sparse-smoke"]


def apply(recipe, model, out, cli):
    """Run the recipe's own command, and return the bytes that it wrote."""
    source = save("input.png", retina(0)[0] if "fundus" in recipe else tissue(0, 37, 50))
    command = {"sr": "upscale", "stain": "translate"}.get(recipe.partition("/")[0], "generate")
    command = "annotate" if "segmenter" in recipe else command
    cli(command, model, *(["--count", 2] if command == "generate" else [source]), "--out", out)
    if "cyclegan" in recipe:
        cli(command, model, source, "--reverse", "--out", f"{out}/back.png")
    return [file.read_bytes() for file in sorted(Path(out).rglob("*.png"))]


@pytest.mark.parametrize("recipe", SMOKE)
def test_a_safetensors_file_alone_gives_the_runs_output(recipe, trained, cli):
    expected = apply(recipe, trained(recipe), "from run", cli)
    cli("export", "run", "--out", "model.safetensors")
    shutil.rmtree("run")
    assert apply(recipe, "model.safetensors", "from file", cli) == expected != []


@pytest.mark.parametrize(
    "recipe",
    [pytest.param(r, marks=[] if r == "sr/fast-smoke" else pytest.mark.slow) for r in SMOKE if r not in NO_NETWORK],
)
def test_onnx_gives_the_public_apis_output_at_other_sizes(recipe, trained):
    histosynth.export(trained(recipe), "model.onnx")
    assert str(REPOSITORY).encode() not in Path("model.onnx").read_bytes()
    model, images = histosynth.load("run", precision="32"), to_tensor(np.stack([tissue(n, 50, 35) for n in range(5)]))
    if hasattr(model, "generate"):
        inputs, expected = {"latents": model.task.sample_latents(range(5))}, model.generate(5)
        if recipe == "fundus/fast-smoke":
            inputs["masks"] = (255 * model.network.draw_masks(inputs["latents"], 1, None)).round().byte()
    elif hasattr(model, "annotate"):
        inputs = {"images": to_tensor(np.stack([retina(n)[0] for n in range(5)]))}
        expected = model.network(inputs["images"] / 255)[:, 0].sigmoid()
    else:
        inputs, expected = {"images": images}, (getattr(model, "upscale", None) or model.translate)(images)
    found = onnxruntime.InferenceSession("model.onnx").run(None, {name: x.numpy() for name, x in inputs.items()})[0]
    assert (np.abs(found.astype(float) - expected.numpy()) <= (1 if found.dtype == np.uint8 else 1e-4)).mean() > 0.995


@pytest.mark.slow
def test_onnx_takes_labels_and_the_reverse_direction(trained):
    run = histosynth.fit("synthesis/fast-smoke", {"model.conditional": True})
    assert '"tumour"' in histosynth.export(run, "classes.onnx").read_text()
    model = histosynth.load(run, precision="32")
    inputs = {"latents": model.task.sample_latents(range(2)).numpy(), "labels": np.array([1, 1])}
    (found,) = onnxruntime.InferenceSession("classes.onnx").run(None, inputs)
    np.testing.assert_allclose(found, model.generate(2, label="tumour"), atol=1)

    histosynth.export(trained("stain/cyclegan-smoke"), "back.onnx", reverse=True)
    images = to_tensor(tissue()[None])
    (found,) = onnxruntime.InferenceSession("back.onnx").run(None, {"images": images.numpy()})
    np.testing.assert_allclose(found, histosynth.load("run", precision="32").translate(images, reverse=True), atol=1)


def test_an_onnx_model_that_differs_is_not_written(trained, refused, monkeypatch):
    traced = onnx_file._traced

    def then_changed(module, *arguments):
        contents = traced(module, *arguments)
        module.network.layers[-1].bias += 1
        return contents

    monkeypatch.setattr(onnx_file, "_traced", then_changed)
    assert "differ from PyTorch's" in refused("export", trained("sr/fast-smoke"), "--out", "out/model.onnx")
    assert not Path("out").exists()


def test_the_card_has_the_scores_of_its_checkpoint_and_no_names(cli):
    source, target = image_folder("smith_john/he", 20), image_folder("smith_john/p63", 20, first=20)
    flags = {"data": "UnpairedFolders", "data.source": source, "data.target": target}
    run = histosynth.fit("stain/fast-smoke", flags)
    assert "not scored" in histosynth.export(run, "early.safetensors").read_text()
    results = histosynth.test(run)
    card = histosynth.export(run, "model.safetensors").read_text()
    assert f"| kid_random | {results.scores['kid_random']:.4g} |" in card.partition("## Medical checks")[0]
    assert "| stain_flag |" in card.partition("## Medical checks")[2]
    assert all(
        words in card for words in ("stain/fast-smoke", results.protocol["data_fingerprint"], "Not for diagnosis")
    )
    for contents in (card.encode(), Path("model.safetensors").read_bytes()):
        assert not any(name in contents for name in (b"smith", b"image1", b".png", str(Path.cwd()).encode()))


def test_bad_requests_and_files_are_named(trained, cli, refused):
    run = trained("sr/sparse-smoke")
    assert ".safetensors" in refused("export", run, "--out", "model.pt")
    assert "no network" in refused("export", run, "--out", "model.onnx")
    cli("export", run, "--out", "model.safetensors")
    assert "--overwrite" in refused("export", run, "--out", "model.safetensors")
    assert "exported model" in refused("test", "model.safetensors")
    Path("cut.safetensors").write_bytes(Path("model.safetensors").read_bytes()[:-9])
    assert "truncated" in refused("upscale", "cut.safetensors", ".", "--out", "out")

    Path("stranger.py").write_text("open('ran', 'w')")
    model = {"class_path": "histosynth.tasks.sr.SupervisedSR", "init_args": {"generator": "stranger.Net"}}
    header = json.dumps({"format": 1, "model": model, "microns_per_pixel": None})
    save_file({"x": torch.zeros(1)}, "stranger.safetensors", {"histosynth": header})
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path.cwd())
        assert "--trust stranger" in refused("upscale", "stranger.safetensors", ".", "--out", "out")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("extra", "words"),
    [("onnx", "export run --out m.onnx"), ("app", "app run"), ("sweep", "sweep sweeps/sr_study --out out")],
)
def test_a_missing_extra_is_named(extra, words, refused, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    assert f"pip install 'histosynth[{extra}]'" in refused(*words.split())
