"""What W&B, TensorBoard and metrics.csv hold, read back from their files."""

import json
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import histosynth
from tests.helpers import finish, metrics, start, wait_for, wandb_records


def test_all_three_logs_agree_across_a_resume(monkeypatch):
    monkeypatch.delenv("WANDB_MODE")
    run = histosynth.fit("sr/fast-smoke", {"trainer.max_steps": 6})
    histosynth.resume(run, {"trainer.max_steps": 12})
    logged = {row["step"]: row["val/psnr"] for row in metrics(run) if "val/psnr" in row}
    assert list(logged) == [6, 12]

    events = EventAccumulator(str(run / "tensorboard")).Reload()
    assert {event.step: event.value for event in events.Scalars("val/psnr")} == pytest.approx(logged)
    assert [event.step for event in events.Images("val/samples")] == [6, 12]

    parts = sorted((run / "wandb").glob("offline-run-*"))
    assert [file.stem for file in run.rglob("*.wandb")] == [f"run-{(run / 'run_id').read_text().strip()}"] * 2
    records = [record for part in parts for record in wandb_records(part)]
    rows = [record["history"]["item"] for record in records if "history" in record]
    assert {row["_step"]: row["val/psnr"] for row in rows if "val/psnr" in row} == pytest.approx(logged)
    (picture,) = parts[1].glob("files/media/images/val/*.png")
    assert np.array_equal(Image.open(picture), Image.open(run / "samples/step_0000012.png"))


def test_simultaneous_runs_get_their_own_folders_and_configs(monkeypatch):
    monkeypatch.delenv("WANDB_MODE")
    for process in [start("fit", "--config", "sr/fast-smoke", "--seed_everything", seed) for seed in (1, 2)]:
        finish(process)
    seeds = []
    for folder in Path("runs").glob("*/wandb/offline-run-*"):
        (opening,) = [record["run"] for record in wandb_records(folder) if "run" in record]
        config = opening["config"]["update"]
        assert config["model"]["init_args"]["generator"]["init_args"]["width"] == 16
        seeds.append(config["seed_everything"])
    assert sorted(seeds) == [1, 2]


def test_early_stopping_sees_our_scores():
    arguments = {"monitor": "val/bicubic_psnr", "mode": "max", "patience": 1}
    stopper = {"class_path": "lightning.pytorch.callbacks.EarlyStopping", "init_args": arguments}
    run = histosynth.fit("sr/fast-smoke", {"trainer.max_steps": 100, "trainer.callbacks": [stopper]})
    assert metrics(run)[-1]["step"] == 12


def test_wandb_gets_the_best_scores_and_the_test_table(monkeypatch):
    monkeypatch.delenv("WANDB_MODE")
    run = histosynth.fit("sr/fast-smoke")
    results = histosynth.test(run)
    summary = {}
    for record in (record for part in sorted(run.glob("wandb/offline-run-*")) for record in wandb_records(part)):
        summary |= record.get("summary", {}).get("update", {})
    assert summary["best/psnr"] == max(row.get("val/psnr", 0) for row in metrics(run))
    assert summary["test/ssim"] == results.scores["ssim"]
    (table,) = run.glob("wandb/*/files/media/table/test/*.json")
    assert ["psnr", results.scores["psnr"], *results.protocol["intervals_95"]["psnr"]] in json.loads(table.read_text())[
        "data"
    ]


def test_the_dashboard_serves_every_run_on_loopback(trained):
    trained("sr/fast-smoke", "runs/one")
    trained("sr/srgan-smoke", "runs/two")
    process = start("dashboard", "runs", "--port", 0)
    try:
        address = next(line for line in process.stdout if line.startswith("Open ")).split()[1]
        assert address.startswith("http://127.0.0.1:")
        wait_for(lambda: len(json.load(urlopen(f"{address}data/runs"))) == 2, process)
    finally:
        process.kill()
        process.communicate()
