"""A folder of `images/`, `vessels/` and `discs/`, and the note that `annotate` leaves in it."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from data_modules.errors import UserError
from data_modules.files import IMAGE_SUFFIXES, find_files, write_text
from data_modules.fundus.masks import MASK_KINDS

NOTE = "annotation.json"
_PARTS = {name: part for part in ("images", *MASK_KINDS) for name in (part, part[:-1])}


def list_parts(root: Path) -> dict[str, dict[str, Path]]:
    """The files of each part by relative path, less the part's own folder, which may lie inside a split's."""
    parts: dict[str, dict[str, Path]] = defaultdict(dict)
    for file in find_files(root, IMAGE_SUFFIXES):
        *folders, name = file.relative_to(root).parts
        for depth, folder in reversed(list(enumerate(folders[:2]))):
            if part := _PARTS.get(folder.lower()):
                parts[part][str(PurePosixPath(*folders[:depth], *folders[depth + 1 :], name))] = file
                break
    return dict(parts)


def read_note(root: Path) -> dict[str, Any]:
    """The kinds of mask that a model drew, the masks that it left empty, and each photograph's patient if known."""
    note: dict[str, Any] = {"model_labelled": [], "not_found": [], "patients": {}}
    try:
        return note | json.loads((root / NOTE).read_bytes()) if (root / NOTE).exists() else note
    except (ValueError, TypeError) as error:
        raise UserError(
            f"{root / NOTE} is damaged ({error}). Remove it, and run `histosynth annotate` again."
        ) from None


def add_to_note(
    root: Path, model_labelled: Collection[str] = (), not_found: Collection[str] = (), patients: Mapping[str, str] = {}
) -> None:
    """Extend what `read_note` returns."""
    note = read_note(root)
    for key, more in (("model_labelled", model_labelled), ("not_found", not_found)):
        note[key] = sorted({*note[key], *more})
    write_text(root / NOTE, json.dumps(note | {"patients": {**note["patients"], **patients}}, indent=1) + "\n")
