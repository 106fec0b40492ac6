"""The folder that `tile` writes: `tiles/<slide>/`, `thumbnails/` and `manifest.json`."""

import json
from pathlib import Path
from typing import Any

from data_modules.errors import UserError

FORMAT = "histosynth tiles 1"


def read_manifest(root: Path) -> dict[str, Any] | None:
    """The manifest, if `root` is such a folder."""
    file = root / "manifest.json"
    if not (file.is_file() and (root / "tiles").is_dir()):
        return None
    try:
        manifest = json.loads(file.read_bytes())
    except ValueError as error:
        raise UserError(f"{file} is damaged ({error}). Run `histosynth tile` into a new folder.") from None
    return manifest if isinstance(manifest, dict) and manifest.get("format") == FORMAT else None


def common_scale(root: Path, manifest: dict[str, Any]) -> float | None:
    """The tiles' microns per pixel, if every slide states one. Unfinished folders and mixed scales are refused."""
    slides = manifest["slides"]
    if unfinished := [name for name, slide in slides.items() if "tiles" not in slide]:
        raise UserError(f"Tiling {unfinished[0]} into {root} did not finish. Run the same `histosynth tile` again.")
    return agreed_scale([slide["microns_per_pixel"] for slide in slides.values()], f"The tiles in {root}")


def agreed_scale(scales: list[float | None], what: str) -> float | None:
    """The middle one of nearly equal pixel sizes, if all are known."""
    known = sorted(scale for scale in scales if scale)
    if known and known[-1] > 1.15 * known[0]:
        raise UserError(
            f"{what} range from {known[0]:.3g} to {known[-1]:.3g} microns per pixel. "
            "Tile the slides again at one scale, with --microns_per_pixel."
        )
    return known[len(known) // 2] if known and len(known) == len(scales) else None
