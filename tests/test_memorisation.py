"""The memorisation check, with planted copiers."""

from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.stats import betabinom

import histosynth
from data_modules.files import find_images
from data_modules.images import read_image
from data_modules.tensors import to_tensor
from histosynth.metrics.memorisation import _chance_of_at_least
from histosynth.tasks.sampling import Sampler
from tests.helpers import image_folder, save, tissue


def check(generated, real="held_out", train="train", **options):
    return histosynth.evaluate(real, generated, extractor="random", train=train, **options).scores


def test_turned_restained_copies_are_flagged_and_new_images_are_not(caplog):
    image_folder("train", 30)
    image_folder("held_out", 40, first=100)
    save("held_out/repeat.png", tissue(3))
    for number in range(16):
        copy = np.rot90(tissue(number)[:, :: -1 if number % 2 else 1], number // 2)
        save(f"copies/{number}.jpg", (copy * [0.9, 0.8, 1]).astype(np.uint8), quality=80)
    scores = check("copies", sheet="pairs.png")
    assert (scores["memorised"], scores["copies"], scores["memorisation_flag"]) == (1, 1, 1)
    assert "pairs.png" in caplog.text
    sheet = np.asarray(Image.open("pairs.png").convert("L"), float)
    assert np.corrcoef(sheet[16:144, 4:132].ravel(), sheet[160:288, 4:132].ravel())[0, 1] > 0.95

    image_folder("new", 40, first=200)
    save("new/glass.png", np.full((64, 64, 3), 245, np.uint8))
    scores = check("new")
    assert scores["memorisation_flag"] == scores["copies"] == 0
    assert scores["memorised"] < 0.25
    save("new/one_copy.png", tissue(7))
    assert check("new")["memorisation_flag"] == 1


def test_a_planted_generator_is_flagged_by_test(monkeypatch):
    image_folder("images/train", 12, 32)
    image_folder("images/test", 12, 32, first=50)
    image_folder("images/val", 2, 32, first=90)
    run = histosynth.fit("synthesis/fast-smoke", {"data": "ImageFolder", "data.root": "images", "trainer.max_steps": 1})
    assert histosynth.test(run).scores["memorisation_flag"] == 0
    monkeypatch.setattr(
        Sampler, "sample", lambda self, ns: torch.stack([to_tensor(tissue(n % 12, 32)).flip(2) for n in ns])
    )
    scores = histosynth.test(run).scores
    assert scores["memorised"] == scores["memorisation_flag"] == 1
    assert Path(run, "nearest.png").exists()


def test_crops_of_larger_images_are_not_passed_as_clean():
    run = histosynth.fit("synthesis/fast-smoke", {"data.size": 48, "trainer.max_steps": 1})
    results = histosynth.test(run)
    assert "memorisation_flag" not in results.scores
    assert "random crops" in results.protocol["left_out"]["memorised"]


def test_the_chance_is_scipys():
    assert _chance_of_at_least(70, 1000, 30, 600) == pytest.approx(betabinom(1000, 30, 571).sf(69))


@pytest.mark.slow
def test_on_real_patches(sample_data):
    train, valid = sample_data / "pcam/train", find_images(sample_data / "pcam/valid")
    for number, file in enumerate(valid):
        save(f"{'unseen' if number % 2 else 'held_out'}/{number}.png", read_image(file))
    for number, file in enumerate(find_images(train)[::40]):
        save(f"flipped/{number}.png", read_image(file)[::-1].copy())
    assert check("unseen", train=train)["memorisation_flag"] == 0
    flipped = check("flipped", train=train)
    assert flipped["memorisation_flag"] == 1
    assert flipped["memorised"] > 0.95
