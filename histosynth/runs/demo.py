"""`demo`."""

import logging
from pathlib import Path

from histosynth.runs.comparison.report import compare
from histosynth.runs.folder import RunFolder
from histosynth.runs.settings import parse
from histosynth.runs.testing import test
from histosynth.runs.training import fit, resume

log = logging.getLogger("histosynth")
_TASKS = ("sr", "stain", "synthesis", "segmenter", "fundus")
_FITTED_AT_ONCE = "fundus"  # Most of that model is fitted before its first step, so it has no untrained picture.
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
        log.info("Model %d of %d: %s", number, len(_TASKS), task)
        recipe, run = f"parts/demo-{task}", root.path / task
        whole = {"trainer.max_steps": parse("fit", ["--config", recipe])["trainer"]["max_steps"]}
        if task == _FITTED_AT_ONCE:
            fit(recipe, {"wandb.mode": "disabled"}, run_dir=run)
        else:  # A run's last step is always validated, so stopping after one draws the untrained model.
            resume(fit(recipe, {"wandb.mode": "disabled", "trainer.max_steps": 1}, run_dir=run), whole)
        test(run)
    report = root.path / "report.html"
    compare([root.path / task for task in _TASKS], report, title="histosynth demo", intro=_INTRO)
    return report
