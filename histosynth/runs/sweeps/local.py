"""Running trials on this machine's devices."""

import os
import subprocess
import sys
from collections.abc import Mapping

from data_modules.errors import UserError
from data_modules.parallel import core_count
from histosynth.runs.sweeps.folder import SweepFolder, Trial


def start_trial(folder: SweepFolder, trial: Trial, environment: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    """Start a trial's process. It saves and stops if this one disappears."""
    command = [sys.executable, "-P", "-m", "histosynth.runs.sweeps.trial_main", str(folder.path.absolute()), trial.name]
    with folder.log(trial.name).open("ab") as log:
        return subprocess.Popen(
            command,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **environment},
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=subprocess.STDOUT,
        )


def visible_gpus() -> list[str]:
    """The GPUs that this process may use, as CUDA_VISIBLE_DEVICES names them."""
    import torch

    count, named = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return named.split(",")[:count] if named else [str(index) for index in range(count)]


class LocalTrials:
    """Gives each running trial GPUs of its own, or an equal share of the cores.

    Args:
        devices: The most that a trial takes.
        parallel: The most trials at once. By default, as many as have devices, with a core for each rank on a CPU.
    """

    pause = 0.1

    def __init__(self, folder: SweepFolder, gpus: list[str], devices: int, parallel: int | None, trials: int) -> None:
        if gpus and devices * (parallel or 1) > len(gpus):
            raise UserError(
                f"{parallel or 1} trial(s) of {devices} device(s) need more than the {len(gpus)} GPU(s) here."
            )
        self.capacity = min(trials, parallel or max(1, (len(gpus) or min(core_count(), 8)) // devices))
        threads = os.environ.get("OMP_NUM_THREADS") or str(max(1, core_count() // (self.capacity * devices)))
        self._free = [
            {"OMP_NUM_THREADS": threads, "CUDA_VISIBLE_DEVICES": ",".join(gpus[at * devices : (at + 1) * devices])}
            for at in range(self.capacity)
        ]
        self._folder = folder
        self._running: dict[str, tuple[subprocess.Popen[bytes], dict[str, str]]] = {}

    def start(self, trial: Trial) -> None:
        place = self._free.pop(0)
        self._running[trial.name] = start_trial(self._folder, trial, place), place

    def ended(self, trials: list[Trial]) -> list[Trial]:
        done = [trial for trial in trials if self._running[trial.name][0].poll() is not None]
        for trial in done:
            process, place = self._running.pop(trial.name)
            process.communicate()
            self._folder.note_exit(trial, process.returncode)
            self._free.append(place)
        return done

    def stop(self, trial: Trial) -> None:
        self._running[trial.name][0].terminate()

    def close(self) -> None:
        for process, _ in self._running.values():
            process.terminate()
        for process, _ in self._running.values():
            process.communicate()
