"""Stopping, killing and resuming."""

import json
import shutil
import signal
import socket
from pathlib import Path

import pytest
import torch
import yaml

import histosynth
from histosynth.runs.settings import as_words
from tests.helpers import assert_same_training, checkpoint, finish, image_folder, metrics, save, start, tissue, wait_for
from tests.plugins import callback, toy

SRGAN = {"config": "sr/srgan-smoke", "data.augment": {"ColorJitter": {"p": 1}}}
slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("name", "devices", "workers", "whole_job"),
    [
        ("SIGKILL", 1, 0, False),
        ("SIGTERM", 2, 2, False),
        pytest.param("SIGKILL", 1, 2, False, marks=slow),
        pytest.param("SIGKILL", 2, 0, False, marks=slow),
        pytest.param("SIGKILL", 2, 2, True, marks=slow),
        pytest.param("SIGTERM", 1, 0, False, marks=slow),
        pytest.param("SIGTERM", 1, 2, True, marks=slow),
        pytest.param("SIGTERM", 2, 0, True, marks=slow),
        pytest.param("SIGINT", 2, 2, True, marks=slow),
    ],
)
def test_an_interrupted_run_resumes_bit_for_bit_in_a_new_process(name, devices, workers, whole_job):
    flags = SRGAN | {"trainer.devices": devices}
    interruption = callback("Signal", name=name, step=5, rank=devices - 1, whole_job=whole_job)
    words = as_words(flags | interruption | {"data.num_workers": workers, "run_dir": "run"})
    lone_rank_killed = name == "SIGKILL" and devices == 2 and not whole_job
    status = 1 if lone_rank_killed else -9 if name == "SIGKILL" else 128 + signal.Signals[name]
    output = finish(start("fit", *words, start_new_session=True), status)
    assert "Traceback" not in output
    assert "Rank 1 died" in output or not lone_rank_killed
    assert checkpoint("run")["global_step"] == (3 if name == "SIGKILL" else 5)

    histosynth.resume("run", trust=["tests.plugins"])
    whole = histosynth.fit(flags=flags)
    assert_same_training("run", whole)
    assert metrics("run") == metrics(whole)
    torch.testing.assert_close(checkpoint("run", "best")["state_dict"], checkpoint(whole, "best")["state_dict"])


def test_timed_checkpoints_are_written_and_a_busy_folder_is_refused(refused):
    endless = {"checkpoint.every_steps": None, "checkpoint.every_seconds": 0.1, "trainer.val_check_interval": 10**6}
    process = start("fit", *as_words(SRGAN | endless | {"trainer.max_steps": 10**6, "run_dir": "run"}))
    try:
        wait_for(Path("run/checkpoints/last.ckpt").exists, process)
        assert "Another command is training" in refused("resume", "run")
    finally:
        process.kill()
        process.communicate()
    step = checkpoint("run")["global_step"]
    assert checkpoint(histosynth.resume("run", {"trainer.max_steps": step + 1}))["global_step"] == step + 1


@slow
def test_two_torchrun_nodes_equal_two_local_ranks():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    meeting = ["-m", "torch.distributed.run", "--nnodes=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    words = as_words(SRGAN | {"trainer.num_nodes": 2, "run_dir": "run"})
    for node in [start("fit", *words, launcher=[*meeting, f"--node-rank={rank}"]) for rank in (0, 1)]:
        finish(node)
    assert_same_training("run", histosynth.fit(flags=SRGAN | {"trainer.devices": 2}))


def test_an_override_on_resume_is_applied():
    run = histosynth.fit(flags=toy(trainer__max_steps=2))
    before = checkpoint(run)["state_dict"]["generator.0.weight"]
    histosynth.resume(run, {"trainer.max_steps": 4, "model.lr": 1e-9})
    torch.testing.assert_close(checkpoint(run)["state_dict"]["generator.0.weight"], before)
    assert yaml.safe_load((run / "config.yaml").read_text())["model"]["init_args"]["lr"] == 1e-9


@pytest.mark.parametrize(
    ("recipe", "flag", "value"),
    [
        ("sr/srgan-smoke", "--model.width", 16),
        ("sr/srgan-smoke", "--data.split_seed", 5),
        ("sr/srgan-smoke", "--data.eval_crop", 64),
        ("sr/fast-smoke", "--model.optimizer", "adam"),
        ("sr/fast-smoke", "--model", "SRGAN"),
    ],
)
def test_an_override_that_cannot_apply_is_refused_by_name(recipe, flag, value, trained, refused):
    run = trained(recipe)
    config = (run / "config.yaml").read_text()
    assert flag in refused("resume", run, flag, value, "--trainer.max_steps", 20)
    assert (run / "config.yaml").read_text() == config


def test_changed_images_are_noticed_and_moved_ones_are_fine(cli, refused):
    image_folder("images")
    cli("fit", "--config", "sr/fast-smoke", "--data", "ImageFolder", "--data.root", "images", "--run_dir", "run")
    shutil.move("images", "moved")
    shutil.move("run", "elsewhere")
    assert "images does not exist" in refused("resume", "elsewhere", "--trainer.max_steps", 13)
    cli("resume", "elsewhere", "--trainer.max_steps", 13, "--data.root", "moved")
    for number in range(8):
        save(f"moved/image{number}.png", tissue(100 + number))
    assert "not those that the run began with" in refused("resume", "elsewhere", "--trainer.max_steps", 14)


def test_resuming_an_older_checkpoint_leaves_the_run_alone(trained):
    run = trained("sr/srgan-smoke")
    before = {file: file.read_bytes() for file in run.rglob("*") if file.is_file()}
    histosynth.resume(run, {"trainer.max_steps": 12})
    branch = histosynth.resume(run / "checkpoints/best.ckpt", {"trainer.max_steps": 14})
    assert checkpoint(branch)["global_step"] == checkpoint(branch, "best")["global_step"] == 14
    assert {file: file.read_bytes() for file in run.rglob("*") if file.is_file()} == before


def test_a_run_killed_before_its_first_checkpoint_starts_over(trained):
    whole = trained("sr/fast-smoke")
    Path("early").mkdir()
    shutil.copy(whole / "config.yaml", "early")
    Path("early/metrics.csv").write_text("step,train/pixel\n2,0.5\n4,0.")
    assert_same_training(histosynth.resume("early"), whole)
    assert metrics("early") == metrics(whole)


def test_a_failed_write_keeps_the_previous_checkpoint(trained, refused, monkeypatch):
    run = trained("sr/fast-smoke")

    def fill_the_disk(contents, file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(torch, "save", fill_the_disk)
    assert "No space left" in refused("resume", run, "--trainer.max_steps", 13)
    assert checkpoint(run)["global_step"] == 12
    assert sorted(file.name for file in (run / "checkpoints").iterdir()) == ["best.ckpt", "last.ckpt"]


def test_scoring_other_data_keeps_the_earlier_scores(trained):
    run = trained("sr/fast-smoke")
    own = histosynth.test(run)
    other = histosynth.test(run, {"data": "ImageFolder", "data.root": image_folder("images", 2, first=500)})
    assert other.protocol["images"] == 2
    assert json.loads((run / "scores.json").read_text())["scores"] == other.scores
    assert json.loads((run / "scores-1.json").read_text())["scores"] == own.scores
