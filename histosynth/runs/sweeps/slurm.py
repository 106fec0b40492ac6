"""Running trials on Slurm, through submitit."""

import inspect
import logging
import os
import shutil
import subprocess
from collections.abc import Mapping
from typing import Any

import submitit
from submitit.core.utils import FailedJobError
from submitit.slurm.slurm import _make_sbatch_string

from data_modules.errors import UserError
from histosynth.runs.sweeps.folder import SweepFolder, Trial
from histosynth.runs.sweeps.local import start_trial

log = logging.getLogger("histosynth")
_MINUTES, _AT_ONCE, _MOST_TIMEOUTS = 240, 16, 1000
_OUR_OPTIONS = {"nodes", "ntasks", "ntasks_per_node", "command", "folder", "no_requeue"}


class _Job:
    """What Slurm runs, and runs again after a requeue: the trial continues from its last checkpoint."""

    def __init__(self, folder: SweepFolder, trial: Trial) -> None:
        self.folder, self.trial = folder, trial
        self._process: subprocess.Popen[bytes] | None = None

    def __call__(self) -> None:
        self._process = start_trial(self.folder, self.trial, {})
        _, status = os.waitpid(self._process.pid, 0)  # Popen's own wait holds a lock that `checkpoint` would need.
        self.folder.note_exit(self.trial, os.waitstatus_to_exitcode(status))

    def checkpoint(self) -> Any:
        """Called by submitit shortly before the time limit, or on pre-emption, and followed by a requeue."""
        if self._process:
            self._process.terminate()
            self._process.wait()
        return submitit.helpers.DelayedSubmission(_Job(self.folder, self.trial))


class SlurmTrials:
    """One job on one node for each trial. Jobs outlive this process, and the next sweep command takes them up.

    Args:
        options: sbatch's, such as `partition`. `time` is in minutes; a trial that needs more is requeued.
    """

    pause = 2.0

    def __init__(self, folder: SweepFolder, options: Mapping[str, Any], gpus: int, parallel: int | None) -> None:
        if not shutil.which("sbatch"):
            raise UserError("Slurm's sbatch was not found. Run the sweep on a login node, or without --slurm.")
        options = {key.lstrip("-").replace("-", "_"): value for key, value in options.items()}
        if fixed := options.keys() & _OUR_OPTIONS:
            raise UserError(f"The Slurm option {min(fixed)} cannot be set: each trial is one task on one node.")
        if not str(minutes := options.pop("time", _MINUTES)).isdecimal():
            raise UserError(f"The Slurm option time must be a number of minutes, not {minutes}.")
        if gpus and not options.keys() & {"gres", "gpus", "gpus_per_node", "gpus_per_task"}:
            options |= {"gpus_per_node": gpus, "cpus_per_task": options.get("cpus_per_task", 4 * gpus)}
        known = inspect.signature(_make_sbatch_string).parameters
        self._executor = submitit.SlurmExecutor(folder.logs / "slurm", max_num_timeout=_MOST_TIMEOUTS)
        self._executor.update_parameters(
            time=int(minutes),
            additional_parameters={"requeue": True} | {key: x for key, x in options.items() if key not in known},
            **{"job_name": "histosynth"} | {key: x for key, x in options.items() if key in known},
        )
        self.capacity, self._folder = parallel or _AT_ONCE, folder

    def start(self, trial: Trial) -> None:
        if trial.job and (queued := _queued()) is None:
            raise UserError("Slurm does not answer, so it is unknown which trials still run. Try again later.")
        if not trial.job or trial.job not in (queued or ()):
            try:
                trial.job = self._executor.submit(_Job(self._folder, trial)).job_id
            except FailedJobError as error:
                raise UserError(f"Slurm refused the job: {str(error).strip()}") from None

    def ended(self, trials: list[Trial]) -> list[Trial]:
        queued = _queued()
        return [] if queued is None else [trial for trial in trials if trial.job not in queued]

    def stop(self, trial: Trial) -> None:
        subprocess.run(["scancel", str(trial.job)], check=False)

    def close(self) -> None:
        """Do nothing: the jobs go on."""


def _queued() -> set[str] | None:
    """This user's waiting and running jobs, or None if Slurm does not answer. submitit's way needs slurmdbd."""
    answer = subprocess.run(["squeue", "--me", "--all", "--noheader", "--format=%i"], capture_output=True, text=True)
    return None if answer.returncode else set(answer.stdout.split())
