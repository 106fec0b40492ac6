"""Where derived files live, and how they are built once and replaced when their sources change."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

import xxhash
from filelock import FileLock

from data_modules.errors import UserError
from data_modules.files import atomic_write, remove_partial_files


def cache_root() -> Path:
    """`HISTOSYNTH_CACHE`, or a folder in the user's cache."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "histosynth"
    return Path(os.environ.get("HISTOSYNTH_CACHE") or default).expanduser()


def make_private(folder: Path) -> None:
    """Create a folder in the cache that only its owner can read: it will hold patients' pixels."""
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)


def fingerprint(parts: Iterable[object]) -> str:
    """A short, stable hash of the parts' text."""
    digest = xxhash.xxh3_64()
    for part in parts:
        digest.update(os.fsencode(f"{part}\0"))
    return digest.hexdigest()


def file_state(path: Path) -> tuple[object, ...]:
    """What changes whenever a file does. The change time catches edits that restore the modification time."""
    status = path.stat()
    return path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def cached_file(kind: str, slot: Iterable[object], state: Iterable[object], build: Callable[[BinaryIO], None]) -> Path:
    """Return the file that `build` writes, building it only if `state` is new.

    A slot holds one file, so a rebuild frees the space of the stale one. Processes that ask at once share one build.
    """
    folder = cache_root() / kind / fingerprint(slot)
    path = folder / f"{fingerprint(state)}.bin"
    if path.is_file():
        return path
    try:
        make_private(folder)
        with FileLock(folder / "lock"):
            if not path.is_file():
                remove_partial_files(folder)
                for stale in folder.glob("*.bin"):
                    stale.unlink()
                with atomic_write(path) as file:
                    build(file)
    except OSError as error:
        raise UserError(
            f"Cannot write the cache in {cache_root()}: {error.strerror}. "
            "Set HISTOSYNTH_CACHE to a writable folder with room."
        ) from error
    return path
