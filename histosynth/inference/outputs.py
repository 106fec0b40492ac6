"""Naming the output of each input file, without losing any."""

from collections import Counter
from pathlib import Path

from data_modules.errors import UserError, name_some
from data_modules.files import SCANNER_SUFFIXES, find_files, find_images, refuse_existing


def plan_outputs(source: Path, out: Path, overwrite: bool) -> dict[Path, Path]:
    """Map each image of `source`, a file or a folder, to its PNG under `out`.

    Inputs that would share a name keep their old suffix too: `a.jpg` and `a.tif` give `a.jpg.png` and `a.tif.png`.
    """
    if not source.exists():
        raise UserError(f"{source} does not exist.")
    if source.is_dir():
        if out.is_file():
            raise UserError(f"--out {out} is a file, but a folder of images needs a folder.")
        if slides := find_files(source, SCANNER_SUFFIXES):
            raise UserError(
                f"{source} holds slides ({name_some(slides, 2)}). Give one slide at a time, or images alone."
            )
        nested = out.resolve() != source.resolve() and out.resolve().is_relative_to(source.resolve())
        inputs = [file for file in find_images(source) if not (nested and file.resolve().is_relative_to(out.resolve()))]
        names = distinct_names([file.relative_to(source) for file in inputs])
        plan = {file: out / name for file, name in zip(inputs, names, strict=True)}
    elif out.is_dir() or not out.suffix:
        plan = {source: out / f"{source.stem}.png"}
    elif out.suffix.lower() == ".png":
        plan = {source: out}
    else:
        raise UserError(f"--out {out} must be a folder or end in .png.")
    existing = [output for output in plan.values() if output.exists()]
    inputs_here = {file.resolve() for file in plan} if existing else set()
    if clashes := [output for output in existing if output.resolve() in inputs_here]:
        raise UserError(f"The output would replace the input {name_some(clashes, 2)}. Choose another --out.")
    refuse_existing(existing, overwrite)
    return plan


def distinct_names(inputs: list[Path]) -> list[Path]:
    """A PNG name for each relative path. Names are compared without case, as some file systems do."""
    stems = Counter(str(path.with_suffix("")).lower() for path in inputs)
    taken: set[str] = set()
    names = []
    for path in inputs:
        stem = path.stem if stems[str(path.with_suffix("")).lower()] == 1 else path.name
        while str(name := path.with_name(f"{stem}.png")).lower() in taken:
            stem += "_"
        taken.add(str(name).lower())
        names.append(name)
    return names
