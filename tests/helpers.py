import json
import os
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from data_modules.phantoms.retina import draw_retina
from data_modules.phantoms.tissue import draw_tissue
from histosynth.callbacks.csv_sink import read_metrics

REPOSITORY = Path(__file__).parent.parent


def tissue(seed=0, height=64, width=None):
    width = width or height
    return np.ascontiguousarray(draw_tissue(max(height, width, 32), seed).render()[:height, :width])


def save(path, pixels, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return Path(path)


def image_folder(root, count=8, side=64, first=0):
    for number in range(first, first + count):
        save(Path(root, f"image{number}.png"), tissue(number, side))
    return Path(root)


def checkpoint(run, name="last"):
    return torch.load(Path(run, "checkpoints", f"{name}.ckpt"), weights_only=True)


def metrics(run):
    """The rows of metrics.csv, without the timings."""
    rows = read_metrics(Path(run, "metrics.csv"))
    return [{name: value for name, value in row.items() if "second" not in name} for row in rows]


def assert_same_training(run, other):
    first, second = checkpoint(run), checkpoint(other)
    assert first["global_step"] == second["global_step"]
    torch.testing.assert_close(first["state_dict"], second["state_dict"], rtol=0, atol=0)
    for ours, theirs in zip(first["optimizer_states"], second["optimizer_states"], strict=True):
        torch.testing.assert_close(ours["state"], theirs["state"], rtol=0, atol=0)
    assert first["scalers"] == second["scalers"]


def start(*words, launcher=(), **options):
    """Start a command in a process of its own."""
    return subprocess.Popen(
        [sys.executable, *launcher, "-m", "histosynth", *map(str, words)],
        env=os.environ | {"PYTHONPATH": str(REPOSITORY)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    )


def finish(process, status=0):
    output = process.communicate(timeout=300)[0]
    assert process.returncode == status, output
    return output


def wait_for(condition, process):
    deadline = time.monotonic() + 200
    while not condition():
        assert process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline
        time.sleep(0.02)


@cache
def retina(seed, size=64):
    return draw_retina(size, seed)


def fundus_folder(root, count=12, first=0):
    for number in range(first, first + count):
        image, masks = retina(number)
        for part, pixels in {"images": image, "vessels": masks["vessels"], "discs": masks["discs"]}.items():
            save(Path(root, part, f"eye{number}.png"), pixels)
    return Path(root)


def wandb_records(folder):
    command = [sys.executable, "-m", "wandb", "leet", "inspect", "--json", str(folder)]
    return [json.loads(line) for line in subprocess.check_output(command, text=True).splitlines()]
