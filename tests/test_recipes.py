"""One contract for every recipe."""

import json

import pytest
import torch

import histosynth
from data_modules.base import ImageDataModule
from histosynth.runs.settings import build, parse
from histosynth.tasks import Task
from tests.helpers import assert_same_training, checkpoint, metrics
from tests.plugins import callback

NAMES = [recipe.name for recipe in histosynth.recipes()]
SMOKE = [name for name in NAMES if name.endswith("-smoke")]


def test_every_recipe_comes_in_three_sizes():
    assert sorted(NAMES) == sorted(
        name.removesuffix("-smoke") + size for name in SMOKE for size in ("", "-small", "-smoke")
    )


@pytest.mark.parametrize("name", [name for name in NAMES if name not in SMOKE])
def test_larger_sizes_build(name):
    config = parse("fit", ["--config", name])
    data = build(ImageDataModule, config["data"])
    assert config["trainer"]["max_steps"] > 0 or config["trainer"]["max_epochs"]
    assert ("Folder" in type(data).__name__) == name.endswith("-small")
    with torch.device("meta"):
        assert build(Task, config["model"]).kind == name.partition("/")[0]


@pytest.mark.parametrize("name", SMOKE)
def test_a_smoke_run_fills_its_folder_and_is_scored(name, trained, cli):
    run = trained(name)
    assert list((run / "samples").glob("*.png"))
    assert checkpoint(run)["histosynth"]["format"] == checkpoint(run, "best")["histosynth"]["format"] == 1
    printed = json.loads(cli("test", run, "--json"))
    assert printed == json.loads((run / "scores.json").read_text())
    assert list(printed) == ["scores", "protocol"]
    assert {f"val/{score}" for score in printed["scores"]} >= {name for name in metrics(run)[-1] if "val/" in name}
    assert printed["protocol"]["split"] == "test"


@pytest.mark.parametrize("name", SMOKE)
def test_a_saved_config_repeats_the_run_even_in_two_parts(name, trained):
    whole = trained(name)
    steps = checkpoint(whole)["global_step"]
    run = histosynth.fit(whole / "config.yaml", {"trainer.max_steps": min(5, steps)})
    assert_same_training(histosynth.resume(run, {"trainer.max_steps": steps}), whole)


@pytest.mark.parametrize("name", SMOKE)
def test_two_ranks_end_with_equal_weights(name):
    histosynth.fit(name, {"trainer.devices": 2} | callback("Spy", to="rank"))
    torch.testing.assert_close(torch.load("rank0.pt")["weights"], torch.load("rank1.pt")["weights"], rtol=0, atol=0)


@pytest.mark.parametrize("precision", ["32", "bf16-mixed", "16-mixed"])
@pytest.mark.parametrize("name", SMOKE)
def test_every_precision_trains_with_accumulation(name, precision):
    flags = {"trainer.precision": precision, "trainer.accumulate_grad_batches": 2, "trainer.max_steps": 6}
    weights = checkpoint(histosynth.fit(name, flags))["state_dict"]
    assert all(value.isfinite().all() and value.dtype != torch.bfloat16 for value in weights.values())
