"""SICAPv2 in its downloaded layout."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from openpyxl import Workbook, load_workbook

from data_modules.errors import UserError
from data_modules.sicapv2 import SICAPv2
from tests.helpers import save, tissue

SLIDES = {f"16B000{number}": 100 + number // 2 for number in range(12)}


def patch(slide, column=0):
    return f"{slide}_Block_Region_1_0_{column}_xini_6803_yini_59786.jpg"


def write_sheet(path, rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    path.parent.mkdir(parents=True, exist_ok=True)
    book.save(path)


@pytest.fixture
def root():
    root = Path("download/SICAPv2")
    for number, slide in enumerate(SLIDES):
        for column in (0, 1):  # The sheets list only the first.
            save(root / "images" / patch(slide, column), tissue(2 * number + column))
            save(root / "masks" / patch(slide, column), np.zeros((64, 64), np.uint8))
    write_sheet(root / "wsi_labels.xlsx", [("slide_id", "patient_id"), *SLIDES.items()])
    slides = list(SLIDES)
    parts = {"Validation/Val1/Train": slides[:7], "Validation/Val1/Test": slides[8:10], "Test/Test": slides[10:11]}
    for name, listed in parts.items():
        write_sheet(root / f"partition/{name}.xlsx", [("image_name", "NC"), *((patch(slide), 1) for slide in listed)])
    return root


def slides_by_split(data):
    data.open_for_training()
    return {split: sorted({r.name[:8].rstrip("_") for r in images.records}) for split, images in data.splits.items()}


def test_unlisted_patches_and_slides_follow_their_patient(root):
    splits = slides_by_split(SICAPv2(str(root.parent)))
    assert splits["test"] == ["16B00010", "16B00011"]
    assert splits["val"] == ["16B0008", "16B0009"]
    assert len(splits["train"]) == 8


def test_a_seeded_split_keeps_each_patient_whole(root):
    splits = slides_by_split(SICAPv2(str(root), partition="patients"))
    assert sum(len({SLIDES[slide] for slide in slides}) for slides in splits.values()) == 6


def test_a_sheet_that_was_tidied_by_hand_reads_the_same(root):
    expected = slides_by_split(SICAPv2(str(root)))
    rows = [
        (f" {patient}" if number % 2 else float(patient), slide.lower())
        for number, (slide, patient) in enumerate(SLIDES.items())
    ]
    write_sheet(root / "wsi_labels.xlsx", [("Our slides",), (), ("Patient ID ", "SLIDE_ID"), *rows[:3], (), *rows[3:]])
    (root / "partition").rename(root / "Partition")
    assert slides_by_split(SICAPv2(str(root))) == expected


def test_gaps_are_named(root, refused):
    assert "--data SICAPv2" in refused("fit", "--config", "sr/fast-small", "--data.root", root)
    (root / "images" / patch("16B0003")).unlink()
    with pytest.raises(UserError, match=r"Train.xlsx lists 1 images that are missing: 16B0003"):
        SICAPv2(str(root)).open_for_training()
    save(root / "images/0.jpg", tissue())
    with pytest.raises(UserError, match=r"no patient for the slide of 0\.jpg"):
        SICAPv2(str(root), partition="patients").open_for_training()
    write_sheet(root / "wsi_labels.xlsx", [("slide_id", "Gleason_primary")])
    with pytest.raises(UserError, match="patient_id"):
        SICAPv2(str(root)).open_for_training()


@pytest.mark.slow
@pytest.mark.parametrize(("fold", "train", "val"), [(1, 7472, 2487), (2, 7793, 2166), (3, 8166, 1793), (4, 6446, 3513)])
def test_the_real_workbooks_give_the_published_splits(sample_data, fold, train, val):
    root = Path(shutil.copytree(sample_data / "SICAPv2", "SICAPv2", ignore=shutil.ignore_patterns("images")))
    root.chmod(0o755)
    (root / "images").mkdir()
    for sheet in ("Train", "Test"):
        for name, *_ in list(load_workbook(root / f"partition/Test/{sheet}.xlsx").active.values)[1:]:
            (root / "images" / name).touch()
    listing = SICAPv2(str(root), fold=fold).listing
    assert {split: len(records) for split, records in listing.items()} == {"train": train, "val": val, "test": 2122}
    assert sum(len({record.group for record in records}) for records in listing.values()) == 95
