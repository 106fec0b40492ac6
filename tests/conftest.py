import os
import shutil
from pathlib import Path

import pytest

# One thread keeps results equal between this process and those that tests start, and lets tests run side by side.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["WANDB_MODE"] = "disabled"
for switch in ("STATS", "META", "MACHINE_INFO"):
    os.environ[f"WANDB_X_DISABLE_{switch}"] = "true"

from hypothesis import settings

import histosynth
from histosynth.cli.main import main

settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["HISTOSYNTH_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def sample_data():
    if not (folder := os.environ.get("HISTOSYNTH_SAMPLE_DATA")):
        pytest.skip("HISTOSYNTH_SAMPLE_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (program := os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on PATH, and CHROMIUM is not set")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def cli(capsys):
    """Run a command that must succeed, and return its standard output."""

    def run(*words):
        capsys.readouterr()
        status = main([str(word) for word in words])
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return printed.out

    return run


@pytest.fixture
def refused(capsys):
    """Run a command that must fail with a short message, and return that message."""

    def run(*words):
        capsys.readouterr()
        status = main([str(word) for word in words])
        message = capsys.readouterr().err.partition("histosynth: error: ")[2]
        assert status == 1
        assert 0 < len(message) < 900
        return message

    return run


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Copy a finished smoke run of a recipe into the scratch folder. Each recipe trains once."""
    runs = {}

    def copy(recipe, to="run"):
        if recipe not in runs:
            runs[recipe] = histosynth.fit(recipe, run_dir=tmp_path_factory.mktemp("run"))
        return Path(shutil.copytree(runs[recipe], to))

    return copy
