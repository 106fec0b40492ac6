"""Disks that fill up, data that must not be touched, and input that is made to exhaust the machine."""

import resource
import struct
import subprocess
import sys
import zlib
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import histosynth
from data_modules.image_folder import ImageFolder
from tests.helpers import assert_same_training, finish, image_folder, metrics, save, start, tissue


@pytest.mark.slow
@pytest.mark.parametrize("room", [1000, 2500, 100_000], ids=["config", "events", "samples"])
def test_a_disk_that_fills_gives_a_message_and_the_run_resumes(room, trained):
    """No file may grow past `room` bytes, so a different write is the first to fail in each case."""
    run = histosynth.fit("sr/fast-smoke", {"trainer.max_steps": 6}, run_dir="cut")
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room, room))
    output = finish(start("resume", run, "--trainer.max_steps", 12, preexec_fn=limit), status=1)
    assert "histosynth: error" in output.splitlines()[-1]
    assert "File too large" in output.splitlines()[-1]
    assert "Traceback" not in output
    assert_same_training(histosynth.resume(run, {"trainer.max_steps": 12}), whole := trained("sr/fast-smoke"))
    assert metrics(run) == metrics(whole)


def test_no_command_writes_to_its_data(cli):
    def state():
        return {path: path.stat().st_ctime_ns for path in [Path("data"), *Path("data").rglob("*")]}

    image_folder("data/tissue", 12)
    before = state()
    cli("fit", "--config", "sr/fast-smoke", "--data", "ImageFolder", "--data.root", "data", "--run_dir", "run")
    cli("test", "run")
    cli("upscale", "run", "data", "--out", "out")
    cli("evaluate", "--real", "data", "--generated", "out", "--extractor", "random")
    assert state() == before


def test_odd_files_have_the_same_pixels_in_training_evaluate_and_inference():
    images, turned = [tissue(seed, 40, 56) for seed in range(3)], Image.Exif()
    turned[274] = 6
    for number, image in enumerate(images):
        save(f"clean/{number}.png", image)
    save("odd/0.PNG", np.dstack([images[0], np.full((40, 56), 255, np.uint8)]))
    save("odd/1.png", np.rot90(images[1]).copy(), exif=turned)
    tifffile.imwrite("odd/2.TIFF", images[2] * np.uint16(257))

    (data := ImageFolder("odd")).open_for_training()
    stored = {split.records[0].name[0]: split[0] for split in data.splits.values()}
    assert all(np.array_equal(stored[str(number)], image) for number, image in enumerate(images))
    assert histosynth.evaluate("clean", "odd", paired=True).scores["mae"] == 0
    clean, odd = (histosynth.load("bicubic").upscale_files(name, f"{name} out") for name in ("clean", "odd"))
    assert [file.read_bytes() for file in clean] == [file.read_bytes() for file in odd]


def png_claiming(side):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(10**6))) + chunk(b"IEND", b"")


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 25))
READERS = {"png": "data_modules.images import read_image", "yaml": "histosynth.runs.recipes import read_config"}


@pytest.mark.parametrize(
    ("kind", "contents"),
    [
        ("png", png_claiming(17_000)),
        ("png", png_claiming(2**30)),
        ("yaml", LAUGHS.encode()),
        ("yaml", b"a: " + b"[" * 200_000),
    ],
    ids=["large image", "vast image", "aliases", "nesting"],
)
def test_input_past_a_limit_is_refused_within_a_cap_on_memory_and_work(kind, contents):
    Path(f"input.{kind}").write_bytes(contents)
    code = f"""
import pathlib, resource, histosynth
from {READERS[kind]} as read
resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
try:
    read(pathlib.Path("input.{kind}"))
except histosynth.UserError as error:
    print(error)
"""
    assert "limit" in subprocess.check_output([sys.executable, "-c", code], text=True)
