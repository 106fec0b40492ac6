"""The entry point of the ranks that the first one starts."""

import logging
import signal
from contextlib import suppress
from pathlib import Path

from data_modules.errors import Stopped, UserError
from histosynth.runs.folder import RunFolder
from histosynth.startup import importing


def main() -> None:
    """Do this rank's part of the job. What concerns all ranks is reported by the first."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with importing():
        from histosynth.runs.checkpoint import Checkpoint
        from histosynth.runs.ranks import await_job
        from histosynth.runs.testing import score
        from histosynth.runs.training import train

    logging.getLogger("histosynth").setLevel(logging.ERROR)
    job = await_job()
    checkpoint = Checkpoint(Path(job["checkpoint"])) if job["checkpoint"] else None
    try:
        with suppress(Stopped):
            if checkpoint and job["command"] == "test":
                score(job["config"], checkpoint, RunFolder(Path(job["folder"])))
            else:
                train(job["config"], RunFolder(Path(job["folder"])), checkpoint)
    except UserError as error:
        raise SystemExit(f"histosynth: another rank stopped: {error}") from None


if __name__ == "__main__":
    main()
