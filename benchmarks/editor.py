"""How soon the stain editor answers a slider."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time

import histosynth

_PORT, _MOVES = 18501, 9
_EDITED = "[...document.querySelectorAll('[data-testid=stMain] img')][2]?.src"


def editor_slider() -> None:
    """From a key press to the new picture in Chromium, at 256 px, with the networks of `stain/xai_cyclegan-small`."""
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as run, sync_playwright() as playwright:
        flags = {"data": "StainPhantoms", "extractor": "random", "trainer.max_steps": 2, "wandb.mode": "disabled"}
        histosynth.fit("stain/xai_cyclegan-small", flags, run_dir=run)
        command = [sys.executable, "-u", "-m", "histosynth", "app", run, "--port", str(_PORT)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as app:
            try:
                next(line for line in app.stdout or () if str(_PORT) in line)
                page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                page.goto(f"http://127.0.0.1:{_PORT}")
                page.wait_for_function(_EDITED)
                seconds = []
                for _ in range(_MOVES):
                    before, began = page.evaluate(_EDITED), time.perf_counter()
                    page.get_by_role("slider", name="Direction 1").press("ArrowRight")
                    page.wait_for_function(f"before => {_EDITED} !== before", arg=before, polling=20)
                    seconds.append(time.perf_counter() - began)
            finally:
                app.kill()
    print(f"A slider answers in {statistics.median(seconds):.2f} s (at most {max(seconds):.2f} s)")
