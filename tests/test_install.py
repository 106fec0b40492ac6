"""A wheel and a git address, each installed in a clean environment away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.helpers import REPOSITORY, metrics


def run(*words, status=0, **settings):
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "WANDB_MODE")}
    done = subprocess.run(
        words, env=environment | settings, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def installed_files():
    (site,) = Path("clean").glob("lib/*/site-packages")
    files = (file for package in ("histosynth", "data_modules") for file in (site / package).rglob("*.*"))
    return {file.relative_to(site): file.read_bytes() for file in files if file.suffix != ".pyc"}


@pytest.mark.slow
@pytest.mark.timeout(2400)
def test_both_installs_train_every_task_and_the_demo_learns():
    leftovers = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info")
    for folder in ("histosynth", "data_modules", "experiments"):
        shutil.copytree(REPOSITORY / folder, Path("source", folder), ignore=leftovers)
    shipped = {file.relative_to("source") for file in Path("source").rglob("*.*")}
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / file, "source")
    for words in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-mall"],
    ):
        run("git", "-C", "source", *words)
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir=wheels", "./source")
    venv.create("clean", with_pip=True)
    program, contents = "clean/bin/histosynth", []
    try:
        for address in (*Path("wheels").glob("*.whl"), f"git+{Path('source').absolute().as_uri()}"):
            run("clean/bin/pip", "uninstall", "--yes", "histosynth")
            run("clean/bin/pip", "install", "--no-compile", address)
            contents.append(installed_files())
            for task in ("sr", "stain", "synthesis", "fundus"):
                run(program, "fit", "--config", f"{task}/fast-smoke", HF_HUB_OFFLINE="1")
        assert contents[0] == contents[1]  # So one demo speaks for both.
        assert contents[0].keys() == {Path("histosynth" if f.parts[0] == "experiments" else "", f) for f in shipped}
        run(program, "demo", "--out", "demo", HF_HUB_OFFLINE="1")
        run(program, "export", "demo/sr", "--out", "model.safetensors")
        for extra, words in {
            "onnx": "export demo/sr --out m.onnx",
            "app": "app demo/sr",
            "sweep": "sweep x --out y",
        }.items():
            assert f"histosynth[{extra}]" in run(program, *words.split(), status=1)
    finally:
        shutil.rmtree("clean")  # It takes gigabytes.

    assert Path("demo/report.html").read_text().count("data:image/") >= 4
    scores = {file.parent.name: json.loads(file.read_text())["scores"] for file in Path("demo").glob("*/scores.json")}
    assert scores["sr"]["psnr_gain"] > 2
    assert scores["stain"]["psnr_gain"] > 2
    assert scores["synthesis"]["fid_random"] < metrics("demo/synthesis")[0]["val/fid_random"] / 10
    assert scores["segmenter"]["dice"] > 0.8
    assert scores["fundus"]["segmenter_auc"] > 0.95
