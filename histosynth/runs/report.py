"""A self-contained page with each run's scores and pictures."""

import base64
from collections.abc import Mapping
from html import escape
from pathlib import Path

from data_modules.files import write_text
from histosynth.metrics.results import Results
from histosynth.runs.folder import RunFolder

_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>histosynth demo</title>
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; max-width: 1080px; margin: 2em auto; padding: 0 1em }}
td, th {{ padding: .15em 1.5em .15em 0; text-align: left; font-variant-numeric: tabular-nums }}
img {{ max-width: 100% }} figure {{ margin: 1em 0 }} figcaption {{ font-weight: 600 }}
</style>
<h1>histosynth demo</h1>
<p>These small models trained briefly on phantoms: procedurally drawn images, not real tissue.
The scores are on phantoms that the models never saw.</p>
{sections}
</html>
"""


def write_report(path: Path, runs: Mapping[RunFolder, Results]) -> None:
    """Write the page."""
    write_text(path, _PAGE.format(sections="\n".join(_section(run, results) for run, results in runs.items())))


def _section(run: RunFolder, results: Results) -> str:
    scores = {name: f"{score:.4g}" for name, score in results.scores.items()}
    grids = sorted(run.samples.glob("step_*.png"))
    figures = "".join(
        f"<figure><figcaption>After {int(grid.stem.removeprefix('step_'))} steps</figcaption>"
        f'<img alt="samples" src="data:image/png;base64,{base64.b64encode(grid.read_bytes()).decode()}"></figure>'
        for grid in grids[-1:]
    )
    protocol = f"<details><summary>Protocol</summary>{_table(results.protocol)}</details>"
    return f"<h2>{escape(run.path.name)}</h2>{figures}{_table(scores)}{protocol}"


def _table(rows: Mapping[str, object]) -> str:
    cells = "".join(f"<tr><th>{escape(name)}<td>{escape(str(value))}" for name, value in rows.items())
    return f"<table>{cells}</table>"
