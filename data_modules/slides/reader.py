"""Opening the right scene of a slide. Labels and overviews, which may name the patient, are never read."""

import itertools
import logging
import re
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from data_modules.errors import UserError
from data_modules.files import SCANNER_SUFFIXES
from data_modules.images import MAX_PIXELS, Pixels, on_white
from data_modules.slides.integrity import check_tiff, check_vsi

log = logging.getLogger("histosynth")
TIFF_SUFFIXES = frozenset({".tif", ".tiff", ".btf"})
MAX_SIDE = 2**20
_NOT_TISSUE = re.compile(r"(?<![a-z])(label|overview|macro|thumbnail|preview)(?![a-z])", re.IGNORECASE)
_MICRONS_PER_UNIT = {tifffile.RESUNIT.INCH: 25_400, tifffile.RESUNIT.CENTIMETER: 10_000}
_COARSEST_MICRONS = 50  # Beyond this, a resolution tag is a screen's or a printer's default.
_DARKEST_BRIGHTFIELD = 60


def is_slide(path: Path) -> bool:
    """Whether a file is in a scanner's format, or is a tiled TIFF that has a pyramid or is too large for an image."""
    if path.suffix.lower() not in TIFF_SUFFIXES:
        return path.suffix.lower() in SCANNER_SUFFIXES
    try:
        with tifffile.TiffFile(path) as tiff:
            first = tiff.pages.first
            levels = first.subifds or any(page.is_tiled and page.shape != first.shape for page in tiff.pages[1:4])  # type: ignore[union-attr]
            return first.is_tiled and (bool(levels) or first.imagewidth * first.imagelength > MAX_PIXELS)
    except (tifffile.TiffFileError, ValueError, IndexError):
        return False  # The image reader names the damage.


class Slide:
    """One scene of a slide. One instance serves several threads.

    Args:
        scene: Its number or name. By default, the largest that is not a label or an overview.
        microns_per_pixel: The finest level's pixel size, where the file has none or a wrong one.

    Attributes:
        levels: Width and height of each level, finest first.
    """

    def __init__(self, path: Path, scene: int | str | None = None, microns_per_pixel: float | None = None) -> None:
        self.path = path
        self._file, driver = _open(path)  # A scene is valid only while its file is.
        scenes = [self._file.get_scene(number) for number in range(self._file.num_scenes)]
        scenes.sort(key=lambda each: (-each.size[0] * each.size[1], each.name))  # slideio's order is the disk's.
        self.number = _choose_scene(path, scenes, scene)
        self._scene = scenes[self.number]
        self._others = [_label(n, other) for n, other in enumerate(scenes) if n != self.number and _is_tissue(other)]
        sizes = (self._scene.get_zoom_level_info(level).size for level in range(self._scene.num_zoom_levels))
        self.levels: list[tuple[int, int]] = [(size.width, size.height) for size in sizes] or [self._scene.size]
        if driver == "OMETIFF":  # This driver scrambles a level that is no wider than one tile.
            with tifffile.TiffFile(path) as tiff:
                self.levels = [size for size in self.levels if size[0] > tiff.pages.first.tilewidth] or self.levels[:1]
        if max(self.levels[0]) > MAX_SIDE:
            raise UserError(f"{path} is {max(self.levels[0]):,} px across, and the limit is {MAX_SIDE:,}.")
        self.microns_per_pixel = microns_per_pixel or self._stated_microns(driver)

    def _stated_microns(self, driver: str) -> float | None:
        across, down = (metres * 1e6 for metres in self._scene.resolution)
        if not across and driver == "SVS":
            with tifffile.TiffFile(self.path) as tiff:
                page = tiff.pages.first
                unit = _MICRONS_PER_UNIT.get(page.resolutionunit, 0)  # type: ignore[call-overload]
                across, down = (unit / pixels if pixels else 0 for pixels in page.resolution)
        if not 0 < across <= _COARSEST_MICRONS:
            return None
        if down and abs(down / across - 1) > 0.02:
            raise UserError(f"The pixels of {self.path} are not square: {across:.4g} by {down:.4g} microns.")
        return float(across)

    def announce(self) -> None:
        """Say what was chosen."""
        pixel = f"{self.microns_per_pixel:.4g} microns per pixel" if self.microns_per_pixel else "pixel size unknown"
        others = f" Also there, with --scene: {'; '.join(self._others)}." if self._others else ""
        log.info("%s: scene %s, %s.%s", self.path.name, _label(self.number, self._scene), pixel, others)

    def require_brightfield(self) -> None:
        """Refuse anything but one plane of 8-bit colour on a bright ground."""
        scene = self._scene
        kind = np.dtype(scene.get_channel_data_type(0))
        if scene.num_channels not in (3, 4) or kind != np.uint8:
            found = f"has {scene.num_channels} channel(s) of {kind}"
        elif scene.num_z_slices * scene.num_t_frames > 1:
            raise UserError(f"{self.path} has {scene.num_z_slices * scene.num_t_frames} planes. Export one of them.")
        else:
            level, (width, height) = len(self.levels) - 1, self.levels[-1]
            places = [(width * x // 7, height * y // 7) for x in range(7) for y in range(7)]
            patches = (self.read(level, x, y, min(16, width - x), min(16, height - y)) for x, y in places)
            bright = (patch for patch in patches if patch.mean() >= _DARKEST_BRIGHTFIELD)
            if next(itertools.islice(bright, len(places) // 4, None), None) is not None:
                return
            found = "is mostly black"
        raise UserError(
            f"{self.path} {found}, like a fluorescence slide. Only 8-bit RGB brightfield slides are supported."
        )

    def read(self, level: int, left: int, top: int, width: int, height: int) -> Pixels:
        """A rectangle that lies within a level. Unscanned areas are white."""
        try:
            block = self._scene.read_block_from_level(level, (left, top, width, height))
        except RuntimeError as error:
            raise UserError(
                f"{self.path} is damaged near x={left}, y={top} of level {level}: {_cause(error)}"
            ) from None
        return on_white(block) if block.shape[2] == 4 else block


def _open(path: Path) -> tuple[Any, str]:
    import slideio

    if not path.is_file():
        raise UserError(f"{path} does not exist." if not path.exists() else f"{path} is not a slide file.")
    suffix = path.suffix.lower()
    if suffix not in SCANNER_SUFFIXES | TIFF_SUFFIXES:
        raise UserError(f"{path} is not a VSI, SVS, NDPI or tiled TIFF slide.")
    (check_vsi if suffix == ".vsi" else check_tiff)(path)
    driver = suffix[1:].upper()
    if suffix in TIFF_SUFFIXES:
        with tifffile.TiffFile(path) as tiff:
            if not (first := tiff.pages.first).is_tiled:
                raise UserError(f"{path} is a plain TIFF image, not a tiled slide.")
            # slideio's general TIFF driver decodes whole pages; its SVS driver reads any tiled pyramid tile by tile.
            driver = "OMETIFF" if tiff.is_ome and first.imagewidth > first.tilewidth else "SVS"
    try:
        return slideio.open_slide(str(path.absolute()), driver), driver
    except RuntimeError as error:
        raise UserError(f"Cannot open {path}: {_cause(error)}") from None


def _cause(error: RuntimeError) -> str:
    return re.sub(r"^\S+\.[ch]pp:\d+:", "", str(error)).strip()


def _is_tissue(scene: Any) -> bool:
    return not _NOT_TISSUE.search(scene.name)


def _label(number: int, scene: Any) -> str:
    return f"{number} ({scene.name}), {scene.size[0]} x {scene.size[1]} px"


def _choose_scene(path: Path, scenes: list[Any], wanted: int | str | None) -> int:
    usable = [number for number, scene in enumerate(scenes) if _is_tissue(scene)]
    if not usable:
        raise UserError(f"{path} holds no readable scan: its pixel data is incomplete, or only a label or overview.")
    if wanted is not None:
        listed = "; ".join(_label(number, scenes[number]) for number in usable)
        text = str(wanted).strip().lower()
        usable = [n for n in usable if text == str(n)] or [n for n in usable if text == scenes[n].name.strip().lower()]
        if len(usable) != 1:
            raise UserError(f"--scene {wanted} does not name one scan of {path}. Its scans are: {listed}.")
    number = usable[0]
    chosen = scenes[number]
    twins = [scene for scene in scenes if scene.size == chosen.size] if path.suffix.lower() == ".vsi" else []
    if any(not _is_tissue(twin) or twin.resolution != chosen.resolution for twin in twins):
        raise UserError(
            f"{path} has unlike scenes of equal size, whose pixels slideio can mix up. Export the one you need."
        )
    if len(twins) > 1:
        log.warning("%s has scenes of equal size, and their names may be swapped. Check the picture.", path.name)
    return number
