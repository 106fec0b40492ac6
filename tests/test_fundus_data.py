"""The fundus data sets, on generated files in their real layouts."""

import json
from pathlib import Path

import numpy as np
import pytest
import xlwt
from PIL import Image

from data_modules.errors import UserError
from data_modules.fundus.chase_db1 import CHASE_DB1
from data_modules.fundus.drive import DRIVE
from data_modules.fundus.field import Square, field_of_view
from data_modules.fundus.folder import FundusFolder
from data_modules.fundus.idrid import IDRiD
from data_modules.fundus.masks import read_mask
from data_modules.fundus.messidor import Messidor, Messidor2
from data_modules.images import read_image
from tests.helpers import fundus_folder, retina, save


def opened(data):
    data.open_for_training()
    return data


def names(data, split=None):
    return {r.name for part, records in data.listing.items() for r in records if split in (None, part)}


def test_the_field_is_found_without_glow_or_text_and_cropped_to_its_square():
    y, x = np.mgrid[:300, :500]
    distance = np.hypot(x - 270, y - 150)
    image = np.where((distance < 180)[..., None], [230, 110, 40], 0).astype(np.uint8)
    image[(distance >= 180) & (distance < 188)] = 18
    image[20:30, 15:60] = 255
    field = field_of_view(image)
    assert (field != (distance < 180)).mean() < 0.001
    assert Square.around(field)[:3] == pytest.approx((-30, 91, 359), abs=1)
    assert field_of_view(np.where(field[..., None], image, 255)).sum() == pytest.approx(field.sum(), rel=0.001)
    assert field_of_view(image[100:200, 200:300]).all()


def test_a_plane_comes_back_where_it_was_cut():
    square, plane = Square(-10, 20, 60, (40, 100)), np.random.default_rng(0).random((40, 100), np.float32)
    restored = square.put_back(square.cut(plane, 60), -1)
    assert np.array_equal(restored[:, 20:80], plane[:, 20:80])
    assert (restored[:, :20] == -1).all()


def red_palette(mask):
    image = Image.fromarray(mask.astype(np.uint8), "P")
    image.putpalette([0, 0, 0, 255, 0, 0])
    return image


MASK_FILES = {
    "ones.png": lambda m: Image.fromarray(m.astype(np.uint8)),
    "bits.png": Image.fromarray,
    "full.gif": lambda m: Image.fromarray(m * np.uint8(255)),
    "palette.tif": red_palette,
    "deep ones.png": lambda m: Image.fromarray(m.astype(np.uint16)),
    "deep.TIF": lambda m: Image.fromarray(m * np.uint16(65535)),
    "float.tif": lambda m: Image.fromarray(m.astype(np.float32)),
    "labels.png": lambda m: Image.fromarray((m * (1 + np.arange(64) % 2)).astype(np.uint8)),
    "lossy.jpg": lambda m: Image.fromarray(m * np.uint8(255)),
    "white layer.png": lambda m: Image.fromarray(np.dstack([np.full_like(m, 255, np.uint8)] * 3 + [m * np.uint8(255)])),
    "black layer.png": lambda m: Image.fromarray(np.dstack([np.zeros_like(m, np.uint8)] * 3 + [m * np.uint8(255)])),
}


@pytest.mark.parametrize("name", MASK_FILES)
def test_a_mask_is_the_same_however_it_was_saved(name):
    mask = retina(0)[1]["vessels"]
    MASK_FILES[name](mask).save(name, **({"quality": 90} if name.endswith("jpg") else {}))
    assert np.array_equal(read_mask(Path(name)), mask)


def test_masks_are_matched_by_stem_and_suffix_and_eyes_stay_together():
    stems = [f"p{n}_{eye}" for n in range(10) for eye in ("Left", "RIGHT")] + ["1", "10"]
    for seed, stem in enumerate(stems):
        image, masks = retina(seed)
        save(f"root/Images/{stem}.png", image)
        save(f"root/Vessels/{stem.upper()}_manual1.gif", masks["vessels"] * np.uint8(255))
    data = opened(FundusFolder(root="root"))
    assert data.mask_kinds == ["vessels"]
    for images in data.splits.values():
        found = [Path(record.name).stem for record in images.records]
        assert all(f"{stem[:2]}_Left" in found and f"{stem[:2]}_RIGHT" in found for stem in found if "_" in stem)
        for at, stem in enumerate(found):
            assert np.array_equal(images[at][..., 3] > 0, retina(stems.index(stem))[1]["vessels"])


def test_split_folders_may_lie_above_or_below_the_parts():
    fundus_folder("above/train", 6)
    fundus_folder("above/test", 2, first=6)
    for file in list(Path("above").rglob("*.png")):
        split, part, name = file.parts[1:]
        save(Path("below", part, split, name), np.asarray(Image.open(file)))
    above, below = (opened(FundusFolder(root=root)) for root in ("above", "below"))
    assert names(above, "test") == names(below, "test") == {"test/eye6.png", "test/eye7.png"}
    assert above.splits["test"].fingerprint() == below.splits["test"].fingerprint()


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda: Path("root/vessels/eye3.png").unlink(), "no mask of their vessels: eye3.png"),
        (lambda: save("root/discs/eye3.png", np.eye(20, dtype=np.uint8)), "eye3.png is 20x20"),
        (lambda: save("root/discs/eye3.png", np.zeros((64, 64), np.uint8)), "eye3.png is empty"),
        (lambda: save("root/vessels/eye3.png", ~retina(3)[1]["vessels"]), "light on dark"),
        (lambda: save("root/vessels/eye3.gif", retina(3)[1]["vessels"]), "ambiguous"),
    ],
)
def test_bad_masks_are_named_before_training(damage, words, refused):
    fundus_folder("root")
    damage()
    flags = ["--data", "FundusFolder", "--data.root", "root", "--run_dir", "run"]
    assert words in refused("fit", "--config", "fundus/segmenter-smoke", *flags)
    assert not Path("run").exists()


def messidor(listed, sheet="Base11/Annotation Base11.xls", header=("Image name", "Retinopathy grade"), absent=()):
    book = xlwt.Workbook()
    page = book.add_sheet("Feuil1")
    for row, cells in enumerate(
        [(*header, "Risk of macular edema "), *((f"{k}.tif", g, 0) for k, g in listed.items())]
    ):
        for column, cell in enumerate(cells):
            page.write(row, column, cell)
    for seed, stem in enumerate(listed):
        if stem not in absent:
            save(f"messidor/Base11/{stem}.tif", retina(seed % 12)[0][:, :: 1 + 7 * (len(listed) > 99)])
    book.save(Path("messidor", sheet))
    return Messidor(root="messidor")


def test_messidor_corrects_grades_drops_duplicates_and_leaves_out_grade_3():
    grades = {
        "20051020_63045_0100_PP": 3,
        "20051020_64007_0100_PP": 1,
        "20051020_63936_0100_PP": 3,
        "20060523_48477_0100_PP": 2,
        "20051202_55582_0400_PP": 0,
        "20051202_54744_0400_PP": 0,
        "20050101_00001_0100_PP": 3,
    }
    kept = {"20051020_63045_0100_PP.tif", "20051020_63936_0100_PP.tif", "20051202_55582_0400_PP.tif"}
    assert names(messidor(grades)) == kept


def test_messidor_is_split_as_in_the_paper():
    from data_modules.splits import complete_splits

    data = messidor({f"20050101_{n:05d}_0100_PP": 3 * (n >= 946) for n in range(1200)}, "Annotation_Base11.xls")
    assert [len(part) for part in complete_splits(data.listing, data.fractions, 0).values()] == [614, 155, 177]


def test_a_bad_messidor_sheet_is_named():
    grades = {f"20050101_{n:05d}_0100_PP": 0 for n in range(3)}
    with pytest.raises(UserError, match=r"Annotation Base11.xls are missing: 20050101_00001"):
        names(messidor(grades, absent=["20050101_00001_0100_PP"]))
    with pytest.raises(UserError, match=r"Annotation Base11.xls has no header row .* Retinopathy grade"):
        names(messidor(grades, header=("Image name", "Level")))
    with pytest.raises(UserError, match="the grade 'x'"):
        names(messidor(grades | {"20050101_00001_0100_PP": "x"}))


def test_messidor_2_keeps_eyes_together_also_after_annotation(trained, cli, refused):
    pairs = [(f"IM{2 * n:06d}.JPG", f"IM{2 * n + 1:06d}.jpg") for n in range(6)]
    for seed, name in enumerate(name for pair in pairs for name in pair):
        save(f"m2/IMAGES/{name}", retina(seed)[0], quality=95)
    Path("m2/messidor-2.csv").write_text("left;right\n" + "".join(f"{a.lower()};{b}\n" for a, b in pairs))
    cli("annotate", trained("fundus/segmenter-smoke"), "m2", "--out", "annotated")
    assert "twice" in refused("annotate", "run", "m2", "--out", "m2/annotated")
    Path("annotated/annotation.json").write_text(
        json.dumps(json.loads(Path("annotated/annotation.json").read_text()) | {"not_found": []})
    )
    for data in (Messidor2(root="m2", masks="annotated"), FundusFolder(root="annotated")):
        groups = [record.group for record in data.listing["train"]]
        assert groups[0::2] == groups[1::2]
        assert len(set(groups)) == 6
        assert data.model_labelled == data.mask_kinds == ["vessels", "discs"]


@pytest.mark.parametrize("test_labels", [True, False])
def test_drive_in_both_releases(test_labels, refused):
    for number in (1, 2, 21, 22, 23, 24):
        (image, masks), split = retina(number), "test" if number < 21 else "training"
        save(f"d/DRIVE/{split}/images/{number:02d}_{split}.tif", image, compression="tiff_lzw")
        save(f"d/DRIVE/{split}/mask/{number:02d}_{split}_mask.gif", masks["field"] * np.uint8(255))
        if test_labels or split == "training":
            save(f"d/DRIVE/{split}/1st_manual/{number:02d}_manual1.gif", masks["vessels"] * np.uint8(255))
    data = opened(DRIVE(root="d"))
    assert names(data, "test") == ({"01_test.tif", "02_test.tif"} if test_labels else set())
    for record in data.splits["test"].records:
        assert np.array_equal(data.read(record).masks["vessels"], retina(int(record.name[:2]))[1]["vessels"])
    assert "--data DRIVE" in refused("fit", "--config", "fundus/segmenter-small", "--data.root", "d")
    assert "--data DRIVE" in refused("fit", "--config", "sr/fast-small", "--data.root", "d")


def test_idrid_as_downloaded_keeps_its_parts_and_splits_apart(caplog):
    for number in range(1, 7):
        (image, masks), split = retina(number), "b. Testing Set" if number > 4 else "a. Training Set"
        save(f"i/A. Segmentation/1. Original Images/{split}/IDRiD_{number:02d}.jpg", image)
        save(f"i/A. Segmentation/2. Groundtruths/{split}/5. Optic Disc/IDRiD_{number:02d}_OD.tif", masks["discs"])
        for part in ("B. Disease Grading", "C. Localization"):
            save(f"i/{part}/1. Original Images/{split}/IDRiD_{(number - 1) % 4 + 1:03d}.jpg", image)
    header = "Image name,Retinopathy grade,Risk of macular edema ,,\n"
    for split, grades in {"Training": (0, 4, "1E+00", "2.00", 0), "Testing": (4, 0)}.items():
        rows = "".join(f"IDRiD_{n:03d},{grade},0,,\n" for n, grade in enumerate(grades, 1))
        Path(f"i/B. Disease Grading/{split} Labels.csv").write_text(header + rows)
    discs, graded = opened(IDRiD(root="i")), IDRiD(root="i", part="graded", max_grade=2)
    assert (discs.mask_kinds, len(discs.splits["test"])) == (["discs"], 2)
    assert {split: [r.name[-7:-4] for r in part] for split, part in graded.listing.items()} == {
        "train": ["001", "003", "004"],
        "test": ["002"],
    }
    assert "missing: idrid_005" in caplog.text


@pytest.mark.slow
def test_the_real_chase_db1_is_split_by_child_and_cropped_to_its_field(sample_data):
    data = opened(CHASE_DB1(root=str(sample_data / "chase_db1"), resize=64))
    children = [{record.name[6:8] for record in images.records} for images in data.splits.values()]
    assert sum(map(len, children)) == len(set.union(*children)) == 14
    for file in sorted((sample_data / "idrid/graded/images").iterdir())[::10]:
        assert field_of_view(read_image(file)).mean() == pytest.approx(0.691, abs=0.003)
