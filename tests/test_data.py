"""The cache, splits and batches."""

import os
import pickle
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import histosynth
from data_modules.augment import orient
from data_modules.batches import ScoringBatches, TrainingBatches
from data_modules.errors import UserError
from data_modules.groups import group_finder
from data_modules.image_folder import ImageFolder
from data_modules.image_set import ImageSet, Record
from data_modules.splits import complete_splits
from data_modules.stores import MemoryStore
from tests.helpers import image_folder, save, tissue


def opened(root="images", kind=ImageFolder, **options):
    data = kind(root=str(root), **options)
    data.open_for_training()
    return data


def names(data, split):
    return [record.name for record in data.splits[split].records]


def image_set(images):
    return ImageSet([Record(str(n), n) for n in range(len(images))], np.arange(len(images)), MemoryStore(images))


def numbered(count):
    return image_set([np.full((4, 4 + 4 * (n % 2), 3), n, np.uint8) for n in range(count)])


class Counting(ImageFolder):
    decoded = 0

    def decode(self, record):
        Counting.decoded += 1
        return super().decode(record)


def test_images_are_decoded_once_even_by_two_runs_at_once():
    image_folder("images")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: opened(kind=Counting), range(2)))
    opened(kind=Counting, split_seed=3, crop=32)
    assert Counting.decoded == 8


def test_the_cache_notices_an_edit_that_keeps_size_and_date(monkeypatch):
    monkeypatch.setenv("HISTOSYNTH_CACHE", "cache")
    for number in range(4):
        save(f"images/{number}.bmp", tissue(number))
    file = Path("images", names(opened(), "train")[0])
    status = file.stat()
    save(file, tissue(99))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert np.array_equal(opened().splits["train"][0], tissue(99))
    assert len(list(Path("cache").rglob("*.bin"))) == 1


def test_an_unwritable_cache_is_named(monkeypatch):
    monkeypatch.setenv("HISTOSYNTH_CACHE", str(save("a_file.png", tissue())))
    with pytest.raises(UserError, match="Set HISTOSYNTH_CACHE"):
        opened(image_folder("images"))


def test_workers_are_sent_the_cache_file_not_its_pixels():
    batches = opened(image_folder("images", side=256), crop=32).training_batches()
    sent = pickle.dumps(batches)
    assert len(sent) < 20_000
    assert torch.equal(pickle.loads(sent)[3]["image"], batches[3]["image"])


def test_given_splits_and_classes_are_kept():
    for number, folder in enumerate(["Train/b", "Train/a", "VALID/a", "test/b"]):
        image_folder(f"images/{folder}", 2, first=10 * number)
    data = opened()
    assert [len(data.splits[split]) for split in ("train", "val", "test")] == [4, 2, 2]
    assert data.classes == ["a", "b"]
    assert data.scoring_batches(data.splits["test"])[0]["label"].tolist() == [1, 1]


def test_a_limit_takes_a_seeded_subset_of_each_split():
    image_folder("images", 30, side=32)
    whole, part = opened(), opened(limit=3)
    for split in ("train", "val", "test"):
        assert len(part.splits[split]) == 3
        assert set(names(part, split)) <= set(names(whole, split))
    assert names(opened(limit=3), "train") == names(part, "train") != names(whole, "train")[:3]


@given(
    st.lists(st.integers(0, 12), min_size=3, max_size=60).filter(lambda groups: len(set(groups)) > 2), st.integers(0, 9)
)
def test_carved_splits_share_out_whole_groups(groups, seed):
    records = [Record(str(number), None, str(group)) for number, group in enumerate(groups)]
    splits = complete_splits({"train": records}, {"test": 0.15, "val": 0.1}, seed)
    assert Counter(record for part in splits.values() for record in part) == Counter(records)
    assert all(splits.values())
    assert sum(len({record.group for record in part}) for part in splits.values()) == len(set(groups))


@pytest.mark.parametrize(
    ("first", "same", "other"),
    [
        ("Patient_007/a.png", "tumour/patient 7_b.png", "patient_70/a.png"),
        ("TCGA-A1-A0SB-01Z_1.png", "x/TCGA-A1-A0SB-11A_2.png", "TCGA-A1-A0SD-01Z_1.png"),
        ("16B01_Block_Region_1_0_xini_6.jpg", "16B01_Block_Region_3_2_xini_9.jpg", "16B02_Block_Region_1_0_xini_6.jpg"),
        ("S12_x0_y512.png", "S12_x1024_y0.png", "S13_x0_y512.png"),
        ("S1 [d=2,x=0,y=0,w=9,h=9].png", "S1 [d=2,x=9,y=0,w=9,h=9].png", "S2 [d=2,x=0,y=0,w=9,h=9].png"),
        ("normal/k4/1.png", "tumor/K4/2.png", "normal/k5/1.png"),
    ],
)
def test_common_names_give_their_patient_or_slide(first, same, other):
    first, same, other = (group_finder("auto")(PurePosixPath(name)) for name in (first, same, other))
    assert first == same != other


def test_copies_and_shared_patients_are_reported_and_not_trained_on(caplog):
    image_folder("images/train", 6)
    image_folder("images/val", 1, first=10)
    save("images/test/patient3_a.png", tissue(20))
    save("images/train/patient3_b.png", tissue(21))
    save("images/train/copy.bmp", tissue(20))
    data = opened()
    assert names(data, "train") == [f"train/image{number}.png" for number in range(6)]
    assert data.leaks_removed == {"val": 0, "train": 2}
    assert "train/copy.bmp, train/patient3_b.png" in caplog.text


def test_a_run_is_never_scored_on_images_that_it_has_seen():
    flags = {"data": "ImageFolder", "data.root": image_folder("images", 10), "trainer.max_steps": 1}
    run = histosynth.fit("sr/fast-smoke", flags)
    own = histosynth.test(run)
    shutil.copytree("images", "renamed/more")
    renamed = histosynth.test(run, {"data.root": "renamed"})
    assert renamed.scores == pytest.approx(own.scores)
    assert renamed.protocol["leaks_removed"]["test"] == 8
    with pytest.raises(UserError, match="Nothing is left to score"):
        histosynth.test(
            run, {"data.root": shutil.copytree("images", "seen/test"), "data.split_seed": 1, "data.limit": 1}
        )


def test_orientations_are_those_of_albumentations(monkeypatch):
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")
    from albumentations.augmentations.geometric.functional import d4

    image, out = tissue(height=8), np.empty((8, 8, 8, 3), np.uint8)
    for orientation in range(8):
        orient(image, orientation, out[orientation])
    expected = {d4(image, element).tobytes() for element in ("e", "r90", "r180", "r270", "v", "hvt", "h", "t")}
    assert {turned.tobytes() for turned in out} == expected
    assert len(expected) == 8


@given(st.integers(1, 20), st.integers(1, 7), st.integers(1, 3))
def test_the_ranks_together_see_every_image_once_per_epoch(count, size, world):
    ranks = [
        TrainingBatches(numbered(count), size=size, seed=1, rank=r, world_size=world, crop=4) for r in range(world)
    ]
    seen = [n for step in range(2 * count) for rank in ranks for n in rank[step]["image"][:, 0, 0, 0].tolist()]
    assert sorted(seen[:count]) == sorted(seen[count : 2 * count]) == list(range(count))
    assert seen[:count] != seen[count : 2 * count] or count < 5


@given(st.integers(1, 20), st.integers(1, 7), st.integers(1, 4))
def test_scoring_batches_hold_every_image_exactly_once(count, size, world):
    ranks = [ScoringBatches(numbered(count), size=size, rank=rank, world_size=world) for rank in range(world)]
    batches = [batch for rank in ranks for index in range(len(rank)) if (batch := rank[index])]
    assert all(batch["image"][:, 0, 0, 0].tolist() == batch["position"].tolist() for batch in batches)
    assert sorted(n for batch in batches for n in batch["position"].tolist()) == list(range(count))


def test_crops_are_aligned_and_reach_every_corner():
    rows, columns = np.mgrid[:18, :18].astype(np.uint8)
    batches = TrainingBatches(image_set([np.dstack([rows, columns, rows])]), size=200, seed=0, crop=8, align=4)
    corners = {tuple(corner) for corner in batches[0]["image"][:, :2, 0, 0].tolist()}
    assert corners == {(top, left) for top in (0, 4, 8) for left in (0, 4, 8)}


def test_albumentations_draws_anew_for_each_sample_and_repeats_by_step():
    image_folder("images", 3)
    batches = opened(symmetry="none", augment={"ColorJitter": {"p": 1}}).training_batches()
    assert len({image.numpy().tobytes() for step in (0, 1) for image in batches[step]["image"]}) == 32
    assert torch.equal(batches[1]["image"], batches[1]["image"])
