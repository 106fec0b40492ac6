"""Starting one process per device on this machine, unless torchrun or Slurm already has.

Lightning's launcher would run `sys.argv` again, which repeats the wrong thing when called from Python or a notebook.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from torch import distributed

from data_modules.errors import UserError
from data_modules.parallel import core_count

_MEETING, _RANK = "HISTOSYNTH_MEETING", "HISTOSYNTH_RANK"


class LocalRanks(LightningEnvironment):
    """Tells Lightning that the processes exist already."""

    @property
    def creates_processes_externally(self) -> bool:
        return True

    def local_rank(self) -> int:
        return int(os.environ.get(_RANK, 0))

    def node_rank(self) -> int:
        return 0


def cluster_environment() -> ClusterEnvironment:
    """Who starts the ranks: torchrun, srun with several tasks, or we."""
    if TorchElasticEnvironment.detect():
        return TorchElasticEnvironment()
    if int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1 and "SLURM_PROCID" in os.environ:
        return SLURMEnvironment(auto_requeue=False)
    return LocalRanks()


def is_first_rank() -> bool:
    """Whether this is the process that writes files and prints."""
    cluster = cluster_environment()
    return (cluster.local_rank() if isinstance(cluster, LocalRanks) else cluster.global_rank()) == 0


@contextmanager
def all_ranks(trainer: Trainer, job: dict[str, Any]) -> Iterator[None]:
    """Have every rank of `trainer` in this block. The first starts the others on `job`, and outlives them."""
    count = trainer.world_size
    if count == 1 or not isinstance(getattr(trainer.strategy, "cluster_environment", None), LocalRanks):
        yield
    elif _MEETING in os.environ:
        meeting = Path(os.environ[_MEETING])
        (meeting / f"ready-{trainer.global_rank}").touch()
        with _joined(trainer, meeting):
            yield
    else:
        with tempfile.TemporaryDirectory(prefix="histosynth-") as folder:
            meeting = Path(folder)
            (meeting / "job.json").write_text(json.dumps(job))
            others = {rank: _start(rank, meeting) for rank in range(1, count)}
            try:
                while not all((meeting / f"ready-{rank}").exists() for rank in others):
                    _require_alive(others, patience=0.05)
                with _joined(trainer, meeting):
                    try:
                        yield
                    except RuntimeError:  # A lost peer shows as a failed exchange.
                        _require_alive(others, patience=1)
                        raise
            finally:
                for process in others.values():
                    process.kill()  # They write nothing, and have made their last exchange.
                    process.communicate()


def await_job() -> dict[str, Any]:
    """In a started rank: read the job, and exit at once if the first rank disappears."""

    def follow_parent() -> None:
        os.read(0, 1)
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
    return json.loads((Path(os.environ[_MEETING]) / "job.json").read_text())


def _start(rank: int, meeting: Path) -> "subprocess.Popen[bytes]":
    settings = {_MEETING: str(meeting), _RANK: str(rank), "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-P", "-m", "histosynth.runs.rank_main"]
    return subprocess.Popen(command, env=os.environ | settings, stdin=subprocess.PIPE)


def _require_alive(processes: "dict[int, subprocess.Popen[bytes]]", patience: float) -> None:
    time.sleep(patience)
    for rank, process in processes.items():
        if status := process.poll():
            raise UserError(f"Rank {rank} died with status {status}. `histosynth resume` continues from the last save.")


@contextmanager
def _joined(trainer: Trainer, meeting: Path) -> Iterator[None]:
    """Join the ranks through a file and the loopback interface, and share out the cores."""
    threads, environment = torch.get_num_threads(), dict(os.environ)
    if "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(max(1, core_count() // trainer.world_size))
    for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
        os.environ.setdefault(variable, "lo0" if sys.platform == "darwin" else "lo")
    distributed.init_process_group(
        "nccl" if trainer.strategy.root_device.type == "cuda" else "gloo",
        init_method=(meeting / "store").as_uri(),
        rank=trainer.global_rank,
        world_size=trainer.world_size,
        timeout=timedelta(hours=1),
    )
    try:
        yield
    finally:
        with suppress(RuntimeError):
            distributed.destroy_process_group()
        torch.set_num_threads(threads)
        os.environ.clear()
        os.environ.update(environment)
