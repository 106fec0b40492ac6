"""NIQE, and Ma through pyiqa."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy import stats
from scipy.io import savemat
from scipy.ndimage import gaussian_filter

import histosynth
from histosynth.metrics.niqe import _fit_asymmetric_gaussian
from tests.helpers import image_folder, save

EVALUATE = ("evaluate", "--real", "images", "--generated", "images", "--paired")


@pytest.mark.parametrize("shape", [0.6, 1, 2, 3.5])
def test_the_fit_recovers_a_known_distribution(shape):
    magnitudes = np.abs(stats.gennorm(shape).rvs(400**2, random_state=0))
    values = np.where(np.random.default_rng(0).random(400**2) < 1 / 3, -magnitudes, 2 * magnitudes)
    fitted = [float(value) for value in _fit_asymmetric_gaussian(torch.from_numpy(values).view(1, 1, 400, 400))]
    assert fitted == pytest.approx([shape, values.mean(), 1, 2], rel=0.06)


def test_niqe_reads_both_parameter_formats_and_skips_small_images(trained):
    np.savez("p.npz", mu_pris_param=np.ones((1, 36)), cov_pris_param=np.eye(36))
    savemat("p.mat", {"mu_prisparam": np.ones((1, 36)), "cov_prisparam": np.eye(36)})
    image_folder("images", 1, side=192)
    save("images/blank.png", np.full((192, 192, 3), 240, np.uint8))
    first, second = (
        histosynth.evaluate("images", "images", paired=True, niqe_parameters=f) for f in ("p.npz", "p.mat")
    )
    assert first == second
    assert first.scores["niqe"] == first.scores["real_niqe"] > 0
    assert first.protocol["niqe_images"] == 1
    assert histosynth.test(trained("sr/fast-smoke", "sr"), {"scores.niqe_parameters": "p.npz"}).scores["niqe"] > 0
    tiny = histosynth.test(trained("synthesis/fast-smoke"), {"scores.niqe_parameters": "p.npz"})
    assert "niqe" not in tiny.scores
    assert "96 px blocks" in tiny.protocol["left_out"]["niqe"]


def test_ma_comes_from_pyiqa_or_is_refused(refused, monkeypatch):
    save("images/a.png", np.full((32, 32, 3), 51, np.uint8))
    assert "images/a.png" in refused(*EVALUATE, "--niqe_parameters", "images/a.png")
    monkeypatch.setitem(sys.modules, "pyiqa", None)
    assert "pip install pyiqa" in refused(*EVALUATE, "--ma")
    brightness = SimpleNamespace(
        create_metric=lambda name, device: {"nrqm": lambda x: x.mean((1, 2, 3))[:, None]}[name]
    )
    monkeypatch.setitem(sys.modules, "pyiqa", brightness)
    assert histosynth.evaluate("images", "images", paired=True, ma=True).scores["ma"] == pytest.approx(0.2)


@pytest.mark.slow
def test_niqe_gives_the_reference_value(sample_data):
    from data_modules.images import read_image

    baboon = read_image(sample_data / "niqe/baboon.png")
    save("real/baboon.png", baboon)
    save("blurred/baboon.png", gaussian_filter(baboon, (2, 2, 0)))
    scores = histosynth.evaluate(
        "real", "blurred", paired=True, niqe_parameters=sample_data / "niqe/niqe_pris_params.npz"
    ).scores
    assert scores["real_niqe"] == pytest.approx(5.7296, abs=0.01)
    assert scores["niqe"] > scores["real_niqe"]
