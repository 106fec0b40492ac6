"""Downloads that are kept only if their checksum is right."""

import hashlib
import sys
from pathlib import Path
from typing import Any

from data_modules.errors import UserError


def has_checksum(path: Path, checksum: str) -> bool:
    """Compare with a checksum such as `sha256:...`."""
    algorithm, _, expected = checksum.partition(":")
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest() == expected


def download(url: str, path: Path, checksum: str, otherwise: str) -> Path:
    """Fetch `url` to `path` unless it is there already. `otherwise` tells the user how to do without the download."""
    if path.exists():
        if not has_checksum(path, checksum):
            raise UserError(
                f"{path} is damaged or is another file: its checksum is wrong. Move it away to fetch it anew."
            )
        return path
    import pooch
    import requests

    def fetch(address: str, partial: str, *args: Any) -> None:
        pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=30)(address, partial, *args)
        with Path(partial).open("rb") as file:
            if file.read(200).lstrip().lower().startswith((b"<!doctype", b"<html")):
                raise UserError(f"{url} answered with a web page, not the file. {otherwise}")

    try:
        pooch.retrieve(url, checksum, path.name, path.parent, downloader=fetch)
    except requests.exceptions.ChunkedEncodingError:
        raise UserError(f"The download of {url} was cut short, and was not kept. Try again. {otherwise}") from None
    except requests.RequestException as error:
        cause = f"HTTP {error.response.status_code}" if error.response is not None else type(error).__name__
        raise UserError(f"Cannot download {url} ({cause}). {otherwise}") from None
    except ValueError:
        raise UserError(f"{url} arrived cut short or changed (wrong checksum), and was not kept. {otherwise}") from None
    return path
