"""`compare`: its table, its CSV, and its page in a browser."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from scipy import stats

import histosynth
from histosynth.metrics.results import Results
from histosynth.metrics.sets import Features, add_set_intervals, set_scores
from histosynth.runs.comparison.curves import read_curves
from histosynth.runs.sweeps.folder import Ledger, SweepFolder, Trial

MARKUP = "<img src=x onerror=alert(1)>{{js}}"
FORMULA = "=cmd|' calc'!A0"


def edit_config(run, **changes):
    file = Path(run, "config.yaml")
    file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | changes))


@pytest.fixture
def runs(trained):
    """Three runs that were scored alike, one on a crop, and one each unfinished and damaged."""
    for name, recipe in {"fast": "fast", MARKUP: "srgan", FORMULA: "bicubic", "cropped": "fast"}.items():
        histosynth.test(
            trained(f"sr/{recipe}-smoke", f"runs/{name}"), {"data.eval_crop": 64} if name == "cropped" else {}
        )
    edit_config(f"runs/{MARKUP}", recipe="</script><b>bold", seed_everything="@SUM(1)")
    stopped = trained("sr/fast-smoke", "runs/stopped")
    edit_config(stopped, trainer={"max_steps": 1000})
    (stopped / "finished").unlink()
    shutil.copytree("runs/fast", "runs/broken")
    Path("runs/broken/scores.json").write_text('{"scores": {"psnr"')
    Path("runs/broken/checkpoints/best.ckpt").write_bytes(b"PK")
    return Path("runs")


def test_only_runs_of_one_protocol_are_ranked_together(runs, cli, refused):
    printed = cli("compare", runs, "--out", "report.html")
    assert "not comparable" in printed
    assert "eval_crop: 64" in printed
    with Path("report.csv").open(newline="") as file:
        rows = {row["run"]: row for row in csv.DictReader(file)}
    together = [name for name, row in rows.items() if row["protocol_group"] == rows["fast"]["protocol_group"]]
    assert together == ["fast", f"'{FORMULA}", MARKUP]
    stored = json.loads((runs / "fast/scores.json").read_text())
    expected = [stored["scores"]["psnr"], *stored["protocol"]["intervals_95"]["psnr"]]
    assert [float(rows["fast"][name]) for name in ("psnr", "psnr_low", "psnr_high")] == expected
    assert rows[MARKUP]["seed_everything"] == "'@SUM(1)"
    assert float(rows[MARKUP]["psnr_gain"]) < 0
    assert (rows["stopped"]["state"], rows["broken"]["state"], rows["broken"]["psnr"]) == ("unfinished", "damaged", "")
    assert "step 12 of 1,000" in rows["stopped"]["notes"]
    assert "scores.json is unreadable; best.ckpt is unreadable" in rows["broken"]["notes"]
    assert "--overwrite" in refused("compare", runs, "--out", "report.html")
    assert "holds none" in refused("compare", runs / "fast/samples")


def test_scores_from_before_further_training_are_marked(trained):
    histosynth.test(run := trained("sr/fast-smoke"))
    assert "since" not in str(histosynth.compare(run))
    assert "trained on since it was scored" in str(
        histosynth.compare(histosynth.resume(run, {"trainer.max_steps": 14}))
    )


def test_compare_does_not_import_torch(trained):
    trained("sr/fast-smoke")
    code = "import sys, histosynth; histosynth.compare('run', 'r.html'); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_long_logs_keep_every_validation_and_their_last_whole_row():
    lines = [f"{step},{1 / step},{step if step % 977 == 0 else ''}\n" for step in range(1, 50_001)]
    Path("metrics.csv").write_text("step,train/loss,val/psnr\n" + "".join(lines) + "50001,0.")
    rows = read_curves(Path("metrics.csv"))
    assert [row["val/psnr"] for row in rows if "val/psnr" in row] == list(range(977, 50_001, 977))
    assert len(rows) < 300
    assert rows[-1] == {"step": 50_000, "train/loss": 1 / 50_000}


def test_intervals_are_students_and_those_of_kid_cover_the_truth():
    values, results = [1.0, 2.5, 2.0, 4.0], Results()
    results.add_mean("x", values)
    assert results.protocol["intervals_95"]["x"] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())

    def kid(count):
        sides = [Features(torch.randn(count, 8) + shift, torch.empty(count, 0)) for shift in (0.5, 0)]
        add_set_intervals(scores := set_scores(*sides, ""), *sides, "")
        assert all(0 <= end <= 1 for name in ("precision", "recall") for end in scores.protocol["intervals_95"][name])
        return scores.scores["kid"], scores.protocol["intervals_95"]["kid"]

    torch.manual_seed(0)
    estimates, intervals = zip(*(kid(80) for _ in range(30)), strict=True)
    assert sum(low < np.mean(estimates) < high for low, high in intervals) >= 25
    assert np.mean(np.diff(intervals)) < 8 * np.std(estimates)


@pytest.mark.slow
def test_the_page_works_offline_and_keeps_text_as_text(runs, browser):
    folder, names = SweepFolder(runs), ["fast", MARKUP, FORMULA]
    trials = [Trial(name, {"model.lr": 10.0**-at}, {}, [], best=20 + at) for at, name in enumerate(names)]
    folder.write(Ledger({}, MARKUP, "val/psnr", True, trials))
    histosynth.compare(runs, "report.html")
    page, surprises = browser.new_page(offline=True), []
    for event in ("pageerror", "dialog", "requestfailed"):
        page.on(event, lambda what: surprises.append(what))
    page.goto(Path("report.html").absolute().as_uri())
    section = page.locator("section").filter(has_text=MARKUP)
    table = section.locator("table").first

    def order():
        return table.locator("tbody td:first-child").all_inner_texts()

    assert order() == ["fast", FORMULA, MARKUP]
    table.get_by_role("button", name="psnr", exact=True).click()
    assert order() == [MARKUP, FORMULA, "fast"]
    assert "</script><b>bold" in table.inner_text()
    assert "eval_crop" in section.locator(".differences").text_content()
    assert page.locator(".damaged").count() == page.locator(".unfinished").count() == 1
    assert section.locator(".curves polyline").count() == 6
    assert section.locator(".sweep circle").count() == 3

    picture = section.locator(".pane img").first
    width = picture.bounding_box()["width"]
    section.get_by_label("Zoom").fill("4")
    assert picture.bounding_box()["width"] > 3.5 * width
    picture.hover(position={"x": 20, "y": 20})
    page.mouse.wheel(300, 0)
    page.wait_for_function("pane => pane.scrollLeft === 300", arg=section.locator(".pane").last.element_handle())
    table.get_by_role("checkbox").first.uncheck()
    assert section.locator(".pane").count() == 2
    assert not surprises
