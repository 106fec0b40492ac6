"""Finding the photographs to annotate, and none of their masks."""

import logging
from pathlib import Path

from data_modules.errors import UserError
from data_modules.files import find_images
from data_modules.fundus.annotations import list_parts
from data_modules.fundus.messidor import Messidor
from data_modules.fundus.published import published_data_set
from data_modules.image_set import Record

log = logging.getLogger("histosynth")


def find_photographs(source: Path, out: Path) -> dict[Path, Record]:
    """Each photograph of a file, a folder or a published data set, with its name and any patient. `out` is skipped."""
    if not source.exists():
        raise UserError(f"{source} does not exist.")
    if out.is_file():
        raise UserError(f"--out {out} is a file, but annotations need a folder.")
    if source.is_file():
        return {source: Record(source.name, source)}
    if known := published_data_set(source):
        if out.resolve().is_relative_to(source.resolve()):
            raise UserError(f"--out {out} lies inside {known.__name__}, which would then hold each photograph twice.")
        log.info("Taking the photographs that --data %s reads.", known.__name__)
        data = Messidor(max_grade=3) if known is Messidor else known()
        records = (record for records in data.list_photographs(source).values() for record in records)
        return {record.source["image"]: record for record in records}
    parts = list_parts(source)
    if "images" in parts and (len(parts) > 1 or source.resolve() == out.resolve()):
        files = parts["images"]
    else:
        files = {file.relative_to(source).as_posix(): file for file in find_images(source)}
    if source.resolve() in out.resolve().parents:
        files = {name: file for name, file in files.items() if not file.resolve().is_relative_to(out.resolve())}
    elif source.resolve() == out.resolve() and "images" not in parts:
        raise UserError(f"--out {out} holds the photographs themselves. Choose another folder.")
    if not files:
        raise UserError(f"{source} holds no photographs outside --out.")
    return {file: Record(name, file) for name, file in files.items()}
