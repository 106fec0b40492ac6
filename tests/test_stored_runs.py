"""Runs, a sweep and a study as earlier versions stored them. Never rewrite these files: add a migration instead."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import histosynth
from data_modules.tensors import to_pixels, to_tensor
from histosynth.app.study import Study
from histosynth.runs.sweeps.folder import SweepFolder
from tests.helpers import REPOSITORY, checkpoint

STORED = REPOSITORY / "tests/stored/format-1"


def output_of(model):
    image = to_tensor(np.array(Image.open(STORED / "input.png")))
    if hasattr(model, "generate"):
        return to_pixels(model.generate(1)[0])
    return to_pixels((getattr(model, "upscale", None) or model.translate)(image))


@pytest.mark.parametrize("task", ["sr", "stain", "synthesis", "fundus"])
def test_a_stored_run_gives_its_output_and_can_be_scored_compared_and_resumed(task):
    run = Path(shutil.copytree(STORED / task, "run"))
    expected = np.asarray(Image.open(STORED / f"{task}.png"), int)
    assert (np.abs(output_of(histosynth.load(run, precision="32")) - expected) <= 1).mean() > 0.99
    assert "finished" in str(histosynth.compare(run))
    assert histosynth.test(run).protocol["task"] == task
    assert checkpoint(histosynth.resume(run, {"trainer.max_steps": 8}))["global_step"] == 8


def test_a_stored_export_sweep_and_study_open():
    model = histosynth.load(STORED / "sr.safetensors", precision="32")
    np.testing.assert_allclose(output_of(model), Image.open(STORED / "sr.png"), atol=1)
    assert [(trial.values, trial.state) for trial in SweepFolder(STORED / "sweep").read().trials] == [
        ({"model.lr": 0.1}, "failed")
    ]
    study = Study(STORED / "study")
    assert study.remaining("scripted") == [1]
    assert "Accuracy 100.0%" in study.summary()
