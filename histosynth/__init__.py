"""Train, score, compare and apply generative models for medical images."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from data_modules.errors import UserError

if TYPE_CHECKING:
    from data_modules.slides.tiling import tile
    from histosynth.inference.evaluation import evaluate
    from histosynth.runs.comparison.report import compare
    from histosynth.runs.dashboard import dashboard
    from histosynth.runs.demo import demo
    from histosynth.runs.exporting import export
    from histosynth.runs.loading import load
    from histosynth.runs.recipes import recipes
    from histosynth.runs.sweeps.controller import sweep
    from histosynth.runs.testing import test
    from histosynth.runs.training import fit, resume

# Imported on first use, because torch takes seconds to load.
_HOMES = {
    "compare": "histosynth.runs.comparison.report",
    "dashboard": "histosynth.runs.dashboard",
    "demo": "histosynth.runs.demo",
    "evaluate": "histosynth.inference.evaluation",
    "export": "histosynth.runs.exporting",
    "fit": "histosynth.runs.training",
    "load": "histosynth.runs.loading",
    "recipes": "histosynth.runs.recipes",
    "resume": "histosynth.runs.training",
    "sweep": "histosynth.runs.sweeps.controller",
    "test": "histosynth.runs.testing",
    "tile": "data_modules.slides.tiling",
}
__all__ = [
    "UserError",
    "compare",
    "dashboard",
    "demo",
    "evaluate",
    "export",
    "fit",
    "load",
    "recipes",
    "resume",
    "sweep",
    "test",
    "tile",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'histosynth' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
