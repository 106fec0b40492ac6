"""The wheel, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import REPOSITORY


@pytest.mark.slow
def test_the_wheel_holds_every_file_and_runs_the_demo():
    leftovers = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info")
    for folder in ("histosynth", "data_modules", "experiments"):
        shutil.copytree(REPOSITORY / folder, Path("source", folder), ignore=leftovers)
    shipped = [file.relative_to("source") for file in Path("source").rglob("*.*")]
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / file, "source")
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target=site", "./source"], check=True)
    for file in shipped:
        assert Path("site", "histosynth" if file.parts[0] == "experiments" else "", file).exists(), file

    installed = os.environ | {"PYTHONPATH": str(Path("site").absolute()), "HF_HUB_OFFLINE": "1"}
    subprocess.run([sys.executable, "-m", "histosynth", "demo", "--out", "demo"], env=installed, check=True)
    assert "data:image/png" in Path("demo/report.html").read_text()
    assert json.loads(Path("demo/sr/scores.json").read_text())["scores"]["psnr_gain"] > 2
