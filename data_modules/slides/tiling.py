"""`tile`: cutting slides into tiles of tissue."""

import json
import logging
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from filelock import FileLock, Timeout

from data_modules.cache import fingerprint
from data_modules.errors import UserError, name_some, require_positive
from data_modules.files import SCANNER_SUFFIXES, find_files, remove_partial_files, write_text
from data_modules.parallel import progress, threaded_map
from data_modules.png import write_png
from data_modules.slides.entropy import mean_entropy
from data_modules.slides.manifest import FORMAT, read_manifest
from data_modules.slides.reader import TIFF_SUFFIXES, Slide, is_slide
from data_modules.slides.view import SlideView

log = logging.getLogger("histosynth")
_THUMBNAIL_SIDE, _LARGEST_CELL, _KEPT_COLOUR = 1536, 32, (0, 150, 0)


def tile(
    slides: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    size: int = 256,
    downsample: float | None = None,
    microns_per_pixel: float | None = None,
    min_entropy: float = 3.0,
    scene: int | str | None = None,
    slide_microns_per_pixel: float | None = None,
) -> dict[str, Any]:
    """Cut slides into whole, non-overlapping tiles, keep those with tissue, and return the manifest.

    The same call continues after an interruption, and a call with more slides adds them.

    Args:
        slides: Slide files, or folders of them.
        out: Gets `tiles/<slide>/`, `thumbnails/` and `manifest.json`.
        size: The tiles' side.
        downsample: Pixels of the finest level to one of a tile. By default 4, so 1024 px become 256.
        microns_per_pixel: The tiles' pixel size, in place of `downsample`.
        min_entropy: Tiles with no more mean local entropy than this, in bits, are background.
        scene: The number or name of the scan to use. By default, the largest.
        slide_microns_per_pixel: The slides' own pixel size, where the files have none.
    """
    require_positive(
        size=size,
        downsample=downsample,
        microns_per_pixel=microns_per_pixel,
        slide_microns_per_pixel=slide_microns_per_pixel,
    )
    if downsample and microns_per_pixel:
        raise UserError("Give --downsample or --microns_per_pixel, not both.")

    checked: set[Path] = set()

    def open_view(path: Path) -> SlideView:
        slide = Slide(path, scene, slide_microns_per_pixel)
        if path not in checked:
            slide.require_brightfield()
            checked.add(path)
        return SlideView.at(slide, microns_per_pixel) if microns_per_pixel else SlideView(slide, downsample or 4)

    out, paths = Path(out), _find_slides([slides] if isinstance(slides, str | Path) else slides)
    settings = {"size": size, "scale": microns_per_pixel or f"1/{downsample or 4:g}", "min_entropy": min_entropy}
    entries = {name: _describe(open_view(path)) for name, path in paths.items()}  # Every slide is checked first.
    if read_manifest(out) is None and out.exists() and {entry.name for entry in out.iterdir()} - {".lock", "tiles"}:
        raise UserError(f"{out} already holds other files. Choose another --out.")
    (out / "tiles").mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(out / ".lock", timeout=0):
            manifest = _extended_manifest(out, settings, entries)
            for name, path in paths.items():
                if "tiles" not in (entry := manifest["slides"][name]):
                    write_text(out / "manifest.json", json.dumps(manifest))
                    entry["tiles"] = _cut(open_view(path), out, name, size, min_entropy)
                    write_text(out / "manifest.json", json.dumps(manifest))
                _journal(out, name).unlink(missing_ok=True)
    except Timeout:
        raise UserError(f"Another command is tiling into {out}.") from None
    if empty := [str(path) for name, path in paths.items() if not manifest["slides"][name]["tiles"]]:
        raise UserError(
            f"No tissue was found in {name_some(empty)}: no whole tile has an entropy above {min_entropy} bits. "
            f"See {out / 'thumbnails'}, and for faint or small tissue lower --min_entropy or --size."
        )
    return manifest


def slides_in(folder: Path) -> list[Path]:
    """The slides under a folder."""
    return [file for file in find_files(folder, SCANNER_SUFFIXES | TIFF_SUFFIXES) if is_slide(file)]


def _find_slides(given: Iterable[str | Path]) -> dict[str, Path]:
    paths: list[Path] = []
    for path in map(Path, given):
        found = slides_in(path) if path.is_dir() else [path]
        if not found:
            raise UserError(f"{path} holds no slides.")
        paths += found
    paths = list({path.resolve(): path for path in paths}.values())
    stems = Counter(path.stem.lower() for path in paths)
    if twins := [path for path in paths if stems[path.stem.lower()] > 1]:
        raise UserError(f"Slides must have different names, unlike {name_some(twins)}.")
    return {path.stem: path for path in paths}


def _describe(view: SlideView) -> dict[str, Any]:
    slide = view.slide
    width, height = slide.levels[-1]
    middle = slide.read(
        len(slide.levels) - 1, width // 2, height // 2, min(256, -(-width // 2)), min(256, -(-height // 2))
    )
    return {
        "file": slide.path.name,
        "fingerprint": fingerprint([slide.path.stat().st_size, slide.levels, middle.tobytes().hex()]),
        "scene": slide.number,
        "downsample": view.downsample,
        "microns_per_pixel": view.microns_per_pixel,
    }


def _extended_manifest(out: Path, settings: dict[str, Any], entries: dict[str, dict[str, Any]]) -> dict[str, Any]:
    manifest = read_manifest(out) or {"format": FORMAT, "settings": settings, "slides": {}}
    if manifest["settings"] != settings:
        raise UserError(f"{out} was tiled with other settings ({manifest['settings']}). Choose another --out.")
    for name, entry in entries.items():
        if not entry.items() <= manifest["slides"].setdefault(name, entry).items():
            raise UserError(f"{out} holds tiles of another slide, scene or scale named {name}. Choose another --out.")
    return manifest


def _journal(out: Path, name: str) -> Path:
    return out / "tiles" / name / ".rows"


def _cut(view: SlideView, out: Path, name: str, size: int, min_entropy: float) -> list[dict[str, Any]]:
    """Write a slide's tiles and thumbnail. Each finished row goes into a journal, with its strip of the thumbnail."""
    view.slide.announce()
    folder, columns, rows = out / "tiles" / name, view.width // size, view.height // size
    cell = min(size, _LARGEST_CELL, max(4, _THUMBNAIL_SIDE // max(rows, columns, 1)))
    folder.mkdir(exist_ok=True)
    remove_partial_files(folder)

    def cut_one(place: tuple[int, int]) -> tuple[dict[str, Any] | None, np.typing.NDArray[Any]]:
        top, left = (index * size for index in place)
        pixels = view.read(left, top, size, size)
        small = cv2.resize(pixels, (cell, cell), interpolation=cv2.INTER_AREA)
        entropy = mean_entropy(pixels, min_entropy, lambda: view.read_from_finer_level(left, top, size))
        if entropy <= min_entropy:
            return None, small
        x, y = round(left * view.downsample), round(top * view.downsample)
        write_png(folder / (file := f"{name}_x{x}_y{y}.png"), pixels)
        cv2.rectangle(small, (0, 0), (cell - 1, cell - 1), _KEPT_COLOUR)
        return {"file": file, "x": x, "y": y, "entropy": round(entropy, 2)}, small

    journal = _journal(out, name)
    done = [json.loads(line) for line in (journal.read_text() if journal.exists() else "").split("\n")[:-1]]
    write_text(journal, "".join(json.dumps(row) + "\n" for row in done))  # Without a line that was cut short.
    results = threaded_map(cut_one, ((row, column) for row in range(len(done), rows) for column in range(columns)))
    with journal.open("a") as file:
        for _ in progress(range(len(done), rows if columns else 0), name, unit="row"):
            kept, smalls = zip(*(next(results) for _ in range(columns)), strict=True)
            done.append({"tiles": [entry for entry in kept if entry], "strip": np.hstack(smalls).tobytes().hex()})
            print(json.dumps(done[-1]), file=file, flush=True)
    if done:
        strips = np.frombuffer(b"".join(bytes.fromhex(row["strip"]) for row in done), np.uint8)
        write_png(out / "thumbnails" / f"{name}.png", strips.reshape(rows * cell, columns * cell, 3))
    tiles = [entry for row in done for entry in row["tiles"]]
    log.info("%s: kept %d of %d tiles.", view.slide.path.name, len(tiles), rows * columns)
    return tiles
