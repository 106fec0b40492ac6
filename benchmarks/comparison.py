"""`compare` on many long runs."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import histosynth

_RUNS, _STEPS, _VALIDATE_EVERY = 200, 100_000, 5000


def compare_many() -> None:
    """200 copies of a real run, each with its own seed and score, and a log with a row for every one of its steps."""
    with tempfile.TemporaryDirectory() as folder:
        root, flags = Path(folder), {"data.size": 256, "data.count": 48, "wandb.mode": "disabled"}
        histosynth.test(seed := histosynth.fit("sr/fast-smoke", flags, run_dir=root / "seed"))
        _lengthen(seed / "metrics.csv")
        for number in range(_RUNS):
            run = Path(shutil.copytree(seed, root / "runs" / f"run-{number}", copy_function=os.link))
            scores, config = json.loads((seed / "scores.json").read_text()), (seed / "config.yaml").read_text()
            scores["scores"]["psnr"] += number / 1000
            changed = {"scores.json": json.dumps(scores), "config.yaml": config.replace("thing: 0", f"thing: {number}")}
            for name, text in changed.items():
                (run / name).unlink()
                (run / name).write_text(text)
        began, page = time.perf_counter(), root / "report.html"
        command = [sys.executable, "-m", "histosynth", "compare", str(root / "runs"), "--out", str(page)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        print(f"compare on {_RUNS} runs: {time.perf_counter() - began:.1f} s, {page.stat().st_size / 1e6:.1f} MB")
        _time_page(page)


def _lengthen(metrics: Path) -> None:
    header, logged, *_, validated = metrics.read_text().splitlines()
    usual, rare = (line.partition(",")[2] for line in (logged, validated))
    rows = (f"{step},{usual if step % _VALIDATE_EVERY else rare}\n" for step in range(1, _STEPS + 1))
    metrics.write_text(f"{header}\n{''.join(rows)}")


def _time_page(file: Path) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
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
            print(f"  the page {name} in {time.perf_counter() - began:.2f} s")
