"""The runs' sample grids, within the page's budget of bytes."""

import base64
import io
from pathlib import Path
from typing import Any

from PIL import Image

from histosynth.runs.comparison.summaries import RunSummary
from histosynth.runs.folder import RunFolder

_BUDGET, _AMPLE, _EARLY_TOO_UP_TO = 9 * 10**6, 300_000, 8


def pictures_of(run: RunSummary, runs: int) -> list[dict[str, Any]]:
    """The grid of the scored step, else the last; before it the first, if the page has few `runs`."""
    grids = sorted(RunFolder(run.path).samples.glob("step_*.png"))
    scored = [grid for grid in grids if grid.stem.removeprefix("step_").lstrip("0") == str(run.protocol.get("step"))]
    few = runs <= _EARLY_TOO_UP_TO
    pictures = []
    for grid in dict.fromkeys([*grids[: int(few)], *(scored or grids[-1:])]):
        try:
            pictures.append(
                {"step": int(grid.stem.removeprefix("step_"))} | _embedded(grid, _BUDGET // runs // (1 + few))
            )
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            run.notes.append(f"{grid.name} is unreadable")
    return pictures


def _embedded(grid: Path, budget: int) -> dict[str, Any]:
    with Image.open(grid, formats=["PNG"]) as image:
        width, kind, data = image.width, "png", grid.read_bytes()
        for reduction, quality in ((1, 95), (1, 80), (2, 80), (4, 80), (8, 80))[budget < _AMPLE :]:
            if len(data) > budget:
                buffer = io.BytesIO()
                image.convert("RGB").reduce(reduction).save(buffer, "JPEG", quality=quality, subsampling=0)
                kind, data = "jpeg", buffer.getvalue()
    return {
        "width": width,
        "exact": kind == "png",
        "source": f"data:image/{kind};base64,{base64.b64encode(data).decode()}",
    }
