"""Telling from a file's path which patient or slide it comes from."""

import re
from collections.abc import Callable
from pathlib import PurePosixPath

from data_modules.errors import UserError

# The first pattern that matches the lower-case path wins, so the coarsest unit comes first.
_KNOWN_NAMES = [
    re.compile(pattern)
    for pattern in (
        r"(?<![a-z])(tcga-\w\w-\w{4})",
        r"(?<![a-z])((?:patient|subject|case)[-_ ]?[a-z]?\d+(?:-\d+)*)",
        r"([^/]+)_block_region_",
        r"(?<![a-z])((?:slide|wsi)[-_ ]?[a-z]?\d+(?:-\d+)*)",
        r"([^/]+?)[-_ ]+x[-_=]?\d+[-_ ]*y[-_=]?\d+[^/]*$",
        r"([^/]+?) \[(?:d=[\d.]+,)?x=\d+,y=\d+[^/]*$",
    )
]


def group_finder(group_by: str) -> Callable[[PurePosixPath], str | None]:
    """Return the function that gives a path's group. Paths are relative to their split's folder.

    Args:
        group_by: `auto`, `image`, `folder`, or a regular expression whose first group is the id.
    """
    if group_by == "auto":
        return _recognise
    if group_by == "image":
        return lambda path: None
    if group_by == "folder":
        return lambda path: path.parent.name or None
    try:
        pattern = re.compile(group_by, re.IGNORECASE)
    except re.error as error:
        raise UserError(f"--data.group_by {group_by!r} is not a regular expression: {error}.") from None

    def search(path: PurePosixPath) -> str:
        if match := pattern.search(str(path)):
            return match[min(1, pattern.groups)].lower()
        raise UserError(f"--data.group_by {group_by!r} does not match {path}. Give auto, image, folder or a pattern.")

    return search


def _recognise(path: PurePosixPath) -> str | None:
    for pattern in _KNOWN_NAMES:
        if match := pattern.search(str(path).lower()):
            return re.sub(r"^(patient|subject|case|slide|wsi)[-_ ]?0*(?=\w)", r"\1 ", match[1])
    return path.parts[1].lower() if len(path.parts) > 2 else None  # <class>/<case>/<image>
