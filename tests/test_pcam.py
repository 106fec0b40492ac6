"""PCam's HDF5 files, its download, and PCam200's folders."""

import gzip
import hashlib
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import histosynth
from data_modules import pcam
from data_modules.errors import UserError
from data_modules.pcam import PCam
from data_modules.pcam200 import PCam200
from tests.helpers import save, tissue

COUNTS = {"train": 12, "valid": 4, "test": 4}


def patches(split):
    return np.stack(
        [tissue(100 * len(split) + 50 * (split == "valid") + number, 96) for number in range(COUNTS[split])]
    )


def file_of(root, part, suffix=".h5"):
    return Path(root, f"camelyonpatch_level_2_split_{part}{suffix}")


def write_array(path, key, values, packed=False, **layout):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.create_dataset(key, data=values, **layout)
    if packed:
        path.with_suffix(".h5.gz").write_bytes(gzip.compress(path.read_bytes(), 1))
        path.unlink()


def write_pcam(root="data", splits=COUNTS, packed=False, **layout):
    for split in splits:
        write_array(file_of(root, f"{split}_x"), "x", patches(split), packed, **layout)
        write_array(
            file_of(root, f"{split}_y"),
            "y",
            (np.arange(COUNTS[split], dtype=np.uint8) % 2).reshape(-1, 1, 1, 1),
            packed,
        )


def opened(kind=PCam, **options):
    data = kind("data", **options)
    data.open_for_training()
    return data


@pytest.mark.parametrize(
    ("folder", "options"),
    [
        ("data", {}),
        ("data/pcam", {"packed": True}),
        ("data/pcamv1", {"compression": "gzip", "chunks": (1, 96, 96, 3)}),
        ("data", {"compression": "gzip", "packed": True}),
    ],
)
def test_every_layout_gives_the_stored_patches_and_labels(folder, options):
    write_pcam(folder, **options)
    before = sorted(Path("data").rglob("*"))
    data = opened()
    for ours, theirs in (("train", "train"), ("val", "valid"), ("test", "test")):
        batch = data.scoring_batches(data.splits[ours])[0]
        assert np.array_equal(batch["image"].permute(0, 2, 3, 1), patches(theirs))
        assert batch["label"].tolist() == [number % 2 for number in range(COUNTS[theirs])]
    assert data.classes == ["normal", "tumor"]
    assert sorted(Path("data").rglob("*")) == before
    assert opened(resize=48).splits["val"][0].shape == (48, 48, 3)


@pytest.mark.parametrize("method", ["fork", "spawn", pytest.param("forkserver", marks=pytest.mark.slow)])
def test_workers_give_the_same_batches_after_a_read_in_the_parent(method):
    write_pcam()
    batches = opened(batch_size=5).training_batches()
    expected = [batches[step] for step in range(4)]
    loader = DataLoader(batches, batch_size=None, sampler=range(4), num_workers=2, multiprocessing_context=method)
    torch.testing.assert_close(list(loader), expected)


@pytest.mark.parametrize("table", [",coord_y,wsi\n{}", "\ufeffPCam slides\r\n\r\nN;Y; WSI \r\n{}"])
def test_missing_splits_are_carved_by_slide(table):
    write_pcam(splits=["train"])
    separator = ";" if ";" in table else ","
    rows = "".join(separator.join([str(row), "5", f"slide_{row // 3}"]) + "\n" for row in range(12))
    file_of("data", "train_meta", ".csv").write_text(table.format(rows))
    assert [len(images) for images in opened().splits.values()] == [6, 3, 3]


def test_damage_is_named(refused):
    words = ("fit", "--config", "synthesis/fast-smoke", "--data", "PCam", "--data.root", "data")
    Path("data").mkdir()
    assert "--data.download true" in refused(*words)
    write_pcam()
    assert "--data PCam" in refused(*words[:4], "ImageFolder", *words[5:])
    write_array(file_of("data", "test_y"), "y", np.zeros((3, 1, 1, 1), np.uint8))
    assert "test_y.h5 has 3 labels, but camelyonpatch_level_2_split_test_x.h5 has 4 images" in refused(*words)
    file_of("data", "test_y").unlink()
    assert "no camelyonpatch_level_2_split_test_y.h5" in refused(*words)
    whole = file_of("data", "train_x").read_bytes()
    file_of("data", "train_x").write_bytes(whole[:-999])
    assert "train_x.h5 is truncated" in refused(*words)
    file_of("data", "train_x").unlink()
    for contents, cause in ((gzip.compress(whole)[:-999], "is truncated"), (b"<html>", "a web page")):
        file_of("data", "train_x", ".h5.gz").write_bytes(contents)
        assert cause in refused(*words)
    assert not Path("runs").exists()


@pytest.fixture
def server(monkeypatch):
    """A local stand-in for the download site. Its `fault` spoils every reply."""
    write_pcam("site", packed=True)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.requests += 1
            body = (
                b"\n<!DOCTYPE html>Quota exceeded" if site.fault == "page" else Path("site", self.path[1:]).read_bytes()
            )
            self.send_response(503 if site.fault == "busy" else 200)
            if site.fault != "cut, no length":
                self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:100] if site.fault.startswith("cut") else body)

        def log_message(self, *args):
            pass

    site = HTTPServer(("127.0.0.1", 0), Handler)
    site.fault, site.requests = "", 0
    threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setattr(pcam, "URL", f"http://127.0.0.1:{site.server_port}")
    monkeypatch.setattr(
        pcam, "MD5", {part: hashlib.md5(file_of("site", part, ".h5.gz").read_bytes()).hexdigest() for part in pcam.MD5}
    )
    yield site
    site.shutdown()
    site.server_close()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("page", "a web page"), ("cut", "cut short"), ("cut, no length", "cut short"), ("busy", "HTTP 503")],
)
def test_a_bad_download_is_named_and_never_kept(server, fault, cause):
    server.fault = fault
    with pytest.raises(UserError, match=cause):
        opened(download=True)
    assert not list(Path("data").iterdir())


def test_only_missing_files_are_downloaded(server):
    write_pcam(splits=["valid"])
    assert len(opened(download=True).splits["train"]) == 12
    opened(download=True)
    assert server.requests == 4


def test_the_checksums_are_torchvisions():
    from torchvision.datasets import PCAM

    theirs = {name[28:-3]: md5 for files in PCAM._FILES.values() for name, _, md5 in files.values()}
    assert theirs == pcam.MD5


def test_pcam200_draws_a_balanced_set_and_keeps_cases_apart():
    names = [f"train/normal/normal_{n % 3}/{n}.JPG" for n in range(9)] + [
        f"train/tumor/tumor_{n}/{n}.png" for n in range(3)
    ]
    names += [f"{split}/{label}/{split}_{label}/0.jpg" for split in ("val", "test") for label in ("normal", "tumor")]
    for number, name in enumerate([*names, "train/tumor/loose.jpg"]):
        save(f"data/PCam200/{name}", tissue(number, 32))
    assert len(opened(PCam200).splits["train"]) == 12
    train = opened(PCam200, limit=6, balance=True).splits["train"]
    assert Counter(record.label for record in train.records) == {"normal": 3, "tumor": 3}
    run = histosynth.fit(
        "synthesis/hybrid-smoke", {"data": "PCam200", "data.root": "data", "data.limit": 6, "trainer.max_steps": 1}
    )
    assert all(record.name in (run / "splits.json").read_text() for record in train.records)
    assert histosynth.test(run).protocol["split_by"] == "patient or slide"
