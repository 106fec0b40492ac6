"""The reader study's pairs and records. Every answer here is scripted, not a person's."""

import csv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import histosynth
from data_modules.errors import UserError
from data_modules.images import read_image
from histosynth.app.launch import ServedRun
from histosynth.app.study import Study
from histosynth.app.study_pairs import open_study


def study_of(run, folder="study", seed=0):
    options = {"flags": [], "pairs": 4, "seed": seed, "trust": ()}
    return open_study(ServedRun(Path(run), histosynth.load(run), Path(folder), options))


def real_side(study, reader, pair):
    """Found from the pixels, as only a script could."""
    real = read_image(study.folder / f"pairs/{pair:03d}-real.png")
    return "Left" if np.array_equal(study.picture(reader, pair)[:, : real.shape[1]], real) else "Right"


@pytest.mark.parametrize("task", ["sr", "stain", "synthesis", "fundus"])
def test_every_task_gets_seeded_pairs_of_one_size(task, trained):
    run = trained(f"{task}/fast-smoke")
    first, again = ([read_image(f) for f in sorted(study_of(run, name).folder.glob("pairs/*"))] for name in "ab")
    assert len(first) == 8
    assert len({image.shape for image in first}) == 1
    assert np.array_equal(first, again)
    if task in ("sr", "stain"):  # The same region.
        assert np.corrcoef(first[0].mean(2).ravel(), first[1].mean(2).ravel())[0, 1] > 0.5


def test_a_study_never_changes_its_model_or_takes_over_a_folder(trained):
    study_of(run := trained("sr/fast-smoke"))
    with pytest.raises(UserError, match="other weights"):
        study_of(trained("sr/srgan-smoke", "other"))
    with pytest.raises(UserError, match="holds other files"):
        study_of(run, run)


def test_scripted_readers_work_at_once_come_back_and_are_summarised(cli):
    pairs = [(np.full((8, 8, 3), n, np.uint8), np.full((8, 8, 3), 200, np.uint8)) for n in range(40)]
    study = Study.create(Path("study"), pairs, 0, {})
    assert study.remaining("scripted a") != study.remaining("scripted b") != sorted(study.remaining("scripted b"))
    assert 10 < [real_side(study, "scripted a", pair) for pair in range(40)].count("Left") < 30

    def answer(reader, wrong):
        for pair in range(40):
            side = real_side(study, reader, pair)
            side = {"Left": "Right", "Right": "Left"}[side] if pair < wrong else side
            Study(Path("study")).record(reader, pair, side, 2, "=1+1, scripted")

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(answer, ["scripted a", "scripted b"], [0, 20]))
    answer("  Scripted  A", 40)
    assert study.remaining("SCRIPTED A") == []
    printed = cli("study", "study", "--out", "answers.csv")
    assert "80 answers from 2 reader(s)" in printed
    assert "Accuracy 75.0% (95% Wilson interval 64.5% to 83.2%)" in printed
    assert "Mean realism 3.00" in printed
    rows = list(csv.DictReader(Path("answers.csv").read_text().splitlines()))
    assert (len(rows), {row["comment"] for row in rows}) == (80, {"'=1+1, scripted"})
