"""Kills at random moments. `make drill` sets DRILL_KILLS to 100."""

import os
import random
import signal
import time
from collections import Counter
from pathlib import Path

import pytest

import histosynth
from tests.helpers import assert_same_training, checkpoint, metrics, start, wait_for

RECIPES = ["sr/srgan-smoke", "stain/cyclegan-smoke", "synthesis/fast-smoke", "fundus/vae_gan-smoke"]
CASES = [(recipe, ranks) for ranks in (1, 2) for recipe in RECIPES]
KILLS = int(os.environ.get("DRILL_KILLS", len(CASES)))
# Saving and validating so often makes them take much of the time, so that kills land in them.
FLAGS = {"checkpoint.every_steps": 1, "trainer.val_check_interval": 3, "trainer.log_every_n_steps": 1}


@pytest.mark.slow
@pytest.mark.parametrize(("recipe", "ranks"), CASES)
def test_a_run_that_is_killed_again_and_again_equals_an_uninterrupted_one(recipe, ranks):
    number, flags = CASES.index((recipe, ranks)), FLAGS | {"trainer.devices": ranks}
    chance, outcomes, log = random.Random(number), Counter(), Path("run/metrics.csv")
    words = ["fit", "--config", recipe, "--run_dir", "run", "--trainer.max_steps=9999"]
    words += [f"--{name}={value}" for name, value in flags.items()]

    def changed():
        return log.exists() and log.stat().st_size

    for kill in range(number, KILLS, len(CASES)):
        size, process = changed(), start(*words, start_new_session=True)
        wait_for(lambda size=size: changed() > max(size, len("step\n")), process)
        time.sleep(chance.uniform(0, 0.6))
        sent = signal.SIGTERM if (kill + kill // len(CASES) + ranks) % 2 else signal.SIGKILL
        chance.choice([os.kill, os.killpg])(process.pid, sent)
        output = process.communicate(timeout=120)[0]
        assert process.returncode == (143 if sent == signal.SIGTERM else -sent), output
        outcomes.update([sent.name, *(["in a write"] if list(Path("run").rglob("*.partial")) else [])])
        words = ["resume", "run"]

    steps = {"trainer.max_steps": int(metrics("run")[-1]["step"]) + 3}
    histosynth.resume("run", steps)
    whole = histosynth.fit(recipe, flags | steps)
    assert_same_training("run", whole)
    assert metrics("run") == metrics(whole)
    assert checkpoint("run", "best")["global_step"] == checkpoint(whole, "best")["global_step"]
    print(f"{recipe} on {ranks} rank(s), {steps['trainer.max_steps']} steps: {dict(outcomes)}")
