"""`demo`."""

from pathlib import Path

from histosynth.runs.comparison.report import compare
from histosynth.runs.folder import RunFolder
from histosynth.runs.testing import test
from histosynth.runs.training import fit

_RECIPES = {"sr": "parts/demo-sr"}


def demo(out: str | Path | None = None) -> Path:
    """Train and score each task on built-in data, with no network. Return the report's path."""
    root = RunFolder(Path(out)) if out else RunFolder.fresh(Path("runs"), "demo")
    root.require_unused("--out")
    runs = [RunFolder(fit(recipe, run_dir=root.path / task)) for task, recipe in _RECIPES.items()]
    report = root.path / "report.html"
    for run in runs:
        test(run.path)
    compare([run.path for run in runs], report)
    return report
