"""The page that `compare` writes for many long runs."""

import shutil
import tempfile
import time
from pathlib import Path

import histosynth
from benchmarks.inputs import long_runs


def comparison_page() -> None:
    """Its size for 200 runs of 100,000 steps, and how soon it answers in Chromium."""
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        histosynth.compare(long_runs(Path(folder, "runs"), 200), file := Path(folder, "report.html"))
        print(f"The page has {file.stat().st_size / 1e6:.1f} MB")
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        actions = {
            "loads": lambda: page.goto(file.as_uri()),
            "sorts": lambda: page.get_by_role("button", name="psnr", exact=True).click(),
            "adds a run": lambda: page.locator("td input:not(:checked)").first.click(),
        }
        for name, action in actions.items():
            began = time.perf_counter()
            action()
            page.evaluate("new Promise(requestAnimationFrame)")
            print(f"  it {name} in {time.perf_counter() - began:.2f} s")
