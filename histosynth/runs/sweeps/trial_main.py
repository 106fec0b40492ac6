"""The process of one trial: `python -m histosynth.runs.sweeps.trial_main DIR NAME`."""

import logging
import os
import signal
import sys
import threading
import traceback
from pathlib import Path

from filelock import FileLock

from data_modules.errors import Stopped, UserError
from histosynth.runs.folder import RunFolder
from histosynth.runs.sweeps.folder import FINAL_STATES, SweepFolder, Trial
from histosynth.startup import importing


def main(folder: SweepFolder, name: str) -> int:
    """Take the trial on from wherever it stands."""
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("histosynth").setLevel(logging.INFO)
    with FileLock(folder.logs / f"{name}.lock"):  # An earlier process may still be saving.
        (trial,) = (trial for trial in folder.read().trials if trial.name == name)
        try:
            if trial.state not in FINAL_STATES:
                _train_and_test(folder, trial)
        except Stopped as stop:
            return stop.exit_status
        except Exception as error:  # A user's own model can raise anything.
            traceback.print_exc()
            folder.record(name, "failed", str(error) if isinstance(error, UserError) else repr(error))
            return 1
    return 0


def _train_and_test(folder: SweepFolder, trial: Trial) -> None:
    with importing():
        from histosynth.callbacks.wandb_sink import one_session_per_run
        from histosynth.runs.settings import parse
        from histosynth.runs.testing import test
        from histosynth.runs.training import fit, resume

    run = RunFolder(folder.path / trial.name)
    parse("fit", trial.words)  # Imports the modules that the user named, which the stored run may then use.
    with one_session_per_run():
        if trial.state == "waiting":
            if not run.config.exists():
                fit(flags=trial.words, run_dir=run.path)
            elif not run.finished.exists():
                resume(run.path)
            folder.record(trial.name, "trained")
        test(run.path)
    folder.record(trial.name, "finished")


def _stop_with_parent() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    sys.exit(main(SweepFolder(Path(sys.argv[1])), sys.argv[2]))
