"""The manual's commands, links and reference."""

import re
import shlex
from pathlib import Path

import pytest

import histosynth
from histosynth.cli.parser import build_parser
from histosynth.cli.reference import reference
from histosynth.runs.settings import parse
from tests.helpers import REPOSITORY, image_folder, retina, save, tissue
from tests.slide_files import write_tiff, write_vsi

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
# These serve until they are stopped, or need a cluster. Other tests run them.
ONLY_PARSED = re.compile(r"histosynth (app|dashboard|study|demo) |--slurm")


def commands(page):
    blocks = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)).replace("\\\n", " ")
    return [line for line in blocks.splitlines() if line.startswith("histosynth ")]


def at_smoke_size(line):
    """The same command with the smoke model on the same kind of data, for a few steps, and with no download."""
    line = re.sub(r"--count \d+", "--count 2", re.sub(r"--extractor \S+", "--extractor random", line))
    line = re.sub(r"\$DATA\S+", "images", line.replace("$DATA/SICAPv2/images", "other_lab"))
    line = re.sub(r"max_steps \d+", "max_steps 14", re.sub(r"--trainer.devices \d+", "--trainer.devices 2", line))
    words = shlex.split(line, comments=True)[1:]
    if words[0] == "sweep" and "--size" in words:
        words[words.index("--size") + 1 :] = ["smoke", "--data", "ImageFolder", *words[words.index("--size") + 2 :]]
    if words[0] == "fit" and "/" in (recipe := words[2]) and not recipe.endswith("-smoke"):
        words[2] = recipe.removesuffix("-small") + "-smoke"
        words[3:3] = ["--data", parse("fit", ["--config", recipe])["data"]["class_path"]]
        words += ["--trainer.max_steps=120", "--trainer.val_check_interval=120"] if "segmenter" in recipe else []
    return words


def write_what_the_pages_name(page):
    for name, first in {
        "images": 0,
        "patches": 0,
        "he": 0,
        "p63": 20,
        "truth": 0,
        "output": 0,
        "other_lab": 40,
    }.items():
        image_folder(name, 20, first=first)
    for name in ("small_images", "samples_of_a_peer", "new_he"):
        image_folder(name, 3, 32, first=60)
    for number in range(20):
        (image, masks), stem = retina(number), f"chase_db1/Image_{number // 2 + 1:02d}{'LR'[number % 2]}"
        save(f"{stem}.jpg", image, quality=95)
        save(f"{stem}_1stHO.png", masks["vessels"])
        save(f"idrid/disc/images/IDRiD_{number:02d}.jpg", image, quality=95)
        save(f"idrid/disc/masks/IDRiD_{number:02d}_OD.tif", masks["discs"])
        save(f"idrid/graded/images/IDRiD_{number:03d}.jpg", retina(100 + number)[0], quality=95)
    Path("slides").mkdir()
    write_tiff("slide.tif", tissue(0, 300))
    write_tiff("slides/large.tif", tissue(0, 1100), microns=0.25)
    write_vsi("4_HE.vsi", {"20x": tissue(0, 300)})
    for name, text in re.findall(r"```yaml\n# (\S+)\n(.*?)```", page.read_text(), re.DOTALL):
        Path(name).write_text(text.replace("-small", "-smoke"))
    if "--run_dir runs/sr" not in page.read_text() and re.search(r"runs/(sr|stain)\b", page.read_text()):
        for task in ("sr", "stain") if "--run_dir runs/stain" not in page.read_text() else ():
            histosynth.fit(f"{task}/fast-smoke", run_dir=f"runs/{task}")


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.stem)
def test_a_pages_commands_run_in_order(page, cli):
    write_what_the_pages_name(page)
    for line in commands(page):
        if not ONLY_PARSED.search(line):
            cli(*at_smoke_size(line))
            continue
        arguments, flags = build_parser().parse_known_args(shlex.split(line, comments=True)[1:])
        assert arguments.takes_flags or not flags
        if arguments.command == "fit":
            parse("fit", flags)


def test_the_command_reference_is_current():
    assert (REPOSITORY / "docs/commands.md").read_text() == reference(), "Run `make reference`."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
