"""Finding image files, and writing files so that a crash never leaves half of one."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from data_modules.errors import UserError, name_some

IMAGE_SUFFIXES = frozenset({".bmp", ".gif", ".jfif", ".jp2", ".jpeg", ".jpg", ".png", ".ppm", ".tif", ".tiff", ".webp"})
SCANNER_SUFFIXES = frozenset({".ndpi", ".svs", ".vsi"})


def existing_folder(path: str | Path | None, flag: str) -> Path:
    """Return the folder that `flag` names, or say what is wrong with it."""
    if path is None:
        raise UserError(f"No data folder is set. Add {flag} DIR.")
    folder = Path(path).expanduser()
    if not folder.is_dir():
        raise UserError(f"{folder} {'is not a folder' if folder.exists() else 'does not exist'}. Check {flag}.")
    return folder


def find_files(root: Path, suffixes: frozenset[str]) -> list[Path]:
    """List the files under `root` with these suffixes in any case, sorted. Links are followed, hidden names skipped."""

    def refuse(error: OSError) -> None:
        raise error

    found: list[Path] = []
    visited: set[Path] = set()
    for parent, folders, names in os.walk(root, followlinks=True, onerror=refuse):
        here = Path(parent)
        if (real := here.resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        files = (here / name for name in sorted(names) if not name.startswith("."))
        found += [file for file in files if file.suffix.lower() in suffixes]
    return found


def find_images(root: Path) -> list[Path]:
    """List the images under `root`, which must hold at least one."""
    if images := find_files(root, IMAGE_SUFFIXES):
        return images
    raise UserError(f"{root} holds no images (looked for {', '.join(sorted(IMAGE_SUFFIXES))}).")


def find_named(root: Path, stem: str) -> dict[str, Path]:
    """The images under `root` whose stem matches a pattern in any case, by relative path."""
    files = (file for file in find_files(root, IMAGE_SUFFIXES) if re.fullmatch(stem, file.stem, re.IGNORECASE))
    return {file.relative_to(root).as_posix(): file for file in files}


def child(folder: Path, name: str) -> Path | None:
    """Find the entry of `folder` with this name in any letter case."""
    return next((entry for entry in sorted(folder.iterdir()) if entry.name.lower() == name.lower()), None)


def refuse_existing(existing: list[Path], overwrite: bool) -> None:
    """Stop before any work if outputs exist, unless told to replace them."""
    if existing and not overwrite:
        raise UserError(f"Output exists already: {name_some(existing, 2)}. Choose another --out, or add --overwrite.")


@contextmanager
def atomic_write(path: Path, durable: bool = True) -> Iterator[BinaryIO]:
    """Write beside `path` and rename when done. `durable` also waits for the disk, to survive a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Replace a text file atomically."""
    with atomic_write(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def remove_partial_files(folder: Path) -> None:
    """Delete what killed writers left in a folder. The caller must be its only writer."""
    for partial in folder.glob(".*.partial"):
        partial.unlink()
