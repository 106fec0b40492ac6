"""`demo`."""

import logging
from pathlib import Path

from histosynth.runs.comparison.report import compare
from histosynth.runs.folder import RunFolder
from histosynth.runs.testing import test
from histosynth.runs.training import fit

log = logging.getLogger("histosynth")
_TASKS = ("sr", "stain", "synthesis", "fundus")
_INTRO = (
    "These small models trained briefly on phantoms: procedurally drawn images, not real tissue or eyes. They are "
    "scored on phantoms that they never saw. Seeded random networks stand in for pretrained ones, so that nothing is "
    "downloaded; their set scores compare only with the real_ scores beside them."
)


def demo(out: str | Path | None = None) -> Path:
    """Train and score each task on built-in data, with no network. Return the report's path."""
    root = RunFolder(Path(out)) if out else RunFolder.fresh(Path("runs"), "demo")
    root.require_unused("--out")
    for number, task in enumerate(_TASKS, 1):
        log.info("Task %d of %d: %s", number, len(_TASKS), task)
        test(fit(f"parts/demo-{task}", {"wandb.mode": "disabled"}, run_dir=root.path / task))
    report = root.path / "report.html"
    compare([root.path / task for task in _TASKS], report, title="histosynth demo", intro=_INTRO)
    return report
