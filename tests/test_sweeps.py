"""Sweep files, the search, and trials on this machine and on Slurm."""

import json
import math
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy import stats

import histosynth
from histosynth.runs.recipes import locate_sweep, sweeps
from histosynth.runs.settings import parse
from histosynth.runs.sweeps import local
from histosynth.runs.sweeps.definition import read_definition
from histosynth.runs.sweeps.folder import SweepFolder, Trial
from histosynth.runs.sweeps.planning import check_trials, trial_words
from histosynth.runs.sweeps.search import Search
from tests.helpers import assert_same_training, finish, metrics, start, wait_for, wandb_records

PSNR = {"name": "val/psnr", "goal": "maximize"}


def sweep_file(parameters, method="grid", **entries):
    parameters = {"config": {"value": "sr/fast-smoke"}} | parameters
    Path("sweep.yaml").write_text(
        yaml.safe_dump({"method": method, "metric": PSNR, "parameters": parameters} | entries)
    )
    return "sweep.yaml"


def states(folder="out"):
    return (
        [trial.state for trial in SweepFolder(Path(folder)).read().trials]
        if Path(folder, "sweep.json").exists()
        else []
    )


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({"min": 1.0, "max": 3.0}, stats.uniform(1, 2)),
        ({"min": 2, "max": 5}, stats.randint(2, 6)),
        ({"distribution": "log_uniform_values", "min": "1e-4", "max": "1e-1"}, stats.loguniform(1e-4, 0.1)),
        ({"distribution": "log_uniform", "min": -2, "max": 1}, stats.loguniform(math.exp(-2), math.e)),
        ({"distribution": "normal", "mu": 3, "sigma": 2}, stats.norm(3, 2)),
        ({"distribution": "log_normal", "sigma": 2}, stats.lognorm(2)),
        ({"values": [0, 1], "probabilities": [0.8, 0.2]}, stats.bernoulli(0.2)),
    ],
)
def test_distributions_are_those_of_wandb(entry, expected):
    parameter, shares = read_definition(sweep_file({"x": entry}, "random", run_cap=1)).parameters["x"], [0.01, 0.4, 0.9]
    assert [parameter.value(share) for share in shares] == pytest.approx(expected.ppf(shares))


def test_quantised_ranges_and_nested_parameters():
    group = {"parameters": {"lr": {"distribution": "q_uniform", "min": 0.1, "max": 0.3, "q": 0.1}}}
    definition = read_definition(sweep_file({"model": group, "seed_everything": {"min": 1, "max": 2}}))
    points = [definition.values(point) for point in definition.grid()]
    assert {(p["model.lr"], p["seed_everything"]) for p in points} == {(a, b) for a in (0.1, 0.2, 0.3) for b in (1, 2)}


@pytest.mark.parametrize(
    ("parameters", "entries", "words"),
    [
        ({"model.lrr": {"values": [1, 2]}}, {}, "lrr"),
        ({"seed_everythng": {"values": [1]}}, {}, "--seed_everything"),
        ({"model.lr": {"values": [0.1, "fast"]}}, {}, "fast"),
        ({"config": {"values": ["sr/fast-smoke", "sr/fst"]}}, {}, "sr/fst"),
        ({"model.lr": {"value": [1], "vaules": [1]}}, {}, "vaules"),
        ({"model.lr": {"min": 0.1, "max": 0.2}}, {}, "a grid needs"),
        ({"model.lr": {"min": 0.1}}, {"method": "random", "run_cap": 2}, "lacks 'max'"),
        ({}, {"method": "random"}, "run_cap"),
        ({}, {"metric": {"name": "val/psnr"}}, "goal"),
        ({}, {"metric": {"name": "psnr", "goal": "maximize"}}, "val/"),
        ({}, {"early_terminate": {"type": "hyperband"}}, "min_iter"),
        ({}, {"runcap": 3}, "runcap"),
    ],
)
def test_mistakes_are_refused_before_any_trial(parameters, entries, words, refused):
    assert words in refused("sweep", sweep_file(parameters, **entries), "--out", "out")
    assert not Path("out").exists()


@pytest.mark.parametrize("name", sweeps())
def test_built_in_sweeps_give_the_same_runs_under_wandb_agent(name):
    from wandb.sdk.launch.sweeps.utils import create_sweep_command_args

    definition, command = read_definition(name), yaml.safe_load(locate_sweep(name).read_text())["command"]
    assert command == ["histosynth", "fit", "${args}"]
    configs = []
    for values in map(definition.values, definition.grid()):
        words = create_sweep_command_args({"args": {flag: {"value": x} for flag, x in values.items()}})["args"]
        configs.append(parse("fit", words))
        assert configs[-1] == parse("fit", trial_words(values, [], None))
    assert len({json.dumps(config) for config in configs}) == len(configs)
    assert check_trials(definition, [], "smoke").devices == 1


def test_bayes_closes_in_and_a_rebuilt_search_chooses_the_same():
    definition = read_definition(sweep_file({"x": {"min": 0.0, "max": 10.0}}, "bayes", run_cap=30))
    search, rebuilt, tried = Search(definition, seed=0), Search(definition, seed=0), []
    for name in map(str, range(30)):
        draws = search.ask(name)
        rebuilt.ask(name, draws)
        tried.append(definition.values(draws)["x"])
        for each in (search, rebuilt):
            each.tell(Trial(name, {}, draws, [], state="finished", best=-abs(tried[-1] - 7)))
    assert np.median(np.abs(np.array(tried[15:]) - 7)) < 1.6  # Random choices would give 2.5.
    assert search.ask("next") == rebuilt.ask("next")


def test_running_trials_never_share_a_gpu(monkeypatch):
    given = []
    monkeypatch.setattr(local, "start_trial", lambda folder, trial, place: given.append(place["CUDA_VISIBLE_DEVICES"]))
    runner = local.LocalTrials(SweepFolder(Path()), ["2", "3", "5", "6", "7"], devices=2, parallel=None, trials=9)
    for number in range(runner.capacity):
        runner.start(Trial(str(number), {}, {}, []))
    assert given == ["2,3", "5,6"]


def test_a_bad_trial_is_pruned_and_another_request_is_refused(cli, refused):
    halving = {"type": "hyperband", "min_iter": 1, "eta": 2}
    parameters = {"model.init_args": {"values": [{"lr": 5e-3}, {"lr": 1e-9}]}}
    flags = ["--out", "out", "--parallel", 1, "--trainer.max_steps", 120]
    cli("sweep", sweep_file(parameters, early_terminate=halving), *flags)
    assert states() == ["finished", "pruned"]
    assert metrics("out/trial-001")[-1]["step"] < 120
    assert "pruned" in cli("compare", "out")
    assert "other flags" in refused("sweep", "sweep.yaml", "--out", "out")


@pytest.mark.slow
def test_three_trials_on_two_ranks_are_three_runs(monkeypatch):
    monkeypatch.delenv("WANDB_MODE")
    trials = histosynth.sweep(sweep_file({"seed_everything": {"values": [1, 2, 3]}}), "out", {"trainer.devices": 2})
    assert [trial.state for trial in trials] == ["finished"] * 3
    assert len(list(Path().rglob("config.yaml"))) == len(list(Path().rglob("scores.json"))) == 3
    runs = [r["run"] for folder in Path().rglob("offline-run-*") for r in wandb_records(folder) if "run" in r]
    assert sorted(run["config"]["update"]["seed_everything"] for run in runs) == [1, 2, 3]
    assert {run["run_group"] for run in runs} == {SweepFolder(Path("out")).read().group}


@pytest.mark.slow
def test_a_killed_sweep_continues_and_repeats_nothing():
    rates = [*(n / 1000 for n in range(1, 5)), 1e30, *(n / 1000 for n in range(5, 20))]
    words = ["sweep", sweep_file({"model.lr": {"values": rates}}), "--out", "out", "--parallel", 2]
    process = start(*words, start_new_session=True)
    wait_for(lambda: states().count("finished") >= 7 and Path("out/trial-009/metrics.csv").exists(), process)
    os.killpg(process.pid, signal.SIGKILL)
    finish(process, -signal.SIGKILL)
    done = [f"trial-{at:03d}" for at, state in enumerate(states()) if state in ("finished", "failed")]
    before = {name: Path("out/logs", f"{name}.log").read_text() for name in done}

    assert "19 finished, 1 failed" in finish(start(*words))
    assert before == {name: Path("out/logs", f"{name}.log").read_text() for name in done}
    trials = SweepFolder(Path("out")).read().trials
    assert [trial.values["model.lr"] for trial in trials] == rates
    assert "infinite or NaN" in trials[4].error
    assert_same_training("out/trial-009", histosynth.fit("sr/fast-smoke", {"model.lr": rates[9]}))


@pytest.mark.slow
@pytest.mark.skipif(not os.environ.get("HISTOSYNTH_TEST_SLURM"), reason="needs the Slurm of .ci/slurm")
@pytest.mark.parametrize(
    "command", [["scontrol", "requeue"], ["scancel", "--signal=USR2"]], ids=["pre-empted", "timed"]
)
def test_a_requeued_slurm_trial_resumes_exactly(command):
    flags = {"trainer.max_steps": 600, "trainer.val_check_interval": 300, "checkpoint.every_steps": 50}
    file = sweep_file({flag: {"value": value} for flag, value in flags.items()})
    words = ["sweep", file, "--out", "out", "--trainer.accelerator", "cpu", "--slurm", "partition=test", "time=30"]
    process = start(*words)
    wait_for(Path("out/trial-000/checkpoints/last.ckpt").exists, process)
    (job,) = (trial.job for trial in SweepFolder(Path("out")).read().trials)
    subprocess.run([*command, job], check=True)
    process.kill()  # The job outlives the command, and the next one takes it up.
    process.communicate()

    assert "1 finished" in finish(start(*words))
    assert [trial.job for trial in SweepFolder(Path("out")).read().trials] == [job]
    assert Path("out/logs/trial-000.log").read_text().count("Training in") == 2
    whole = histosynth.fit("sr/fast-smoke", flags)
    assert_same_training("out/trial-000", whole)
    assert metrics("out/trial-000") == metrics(whole)
