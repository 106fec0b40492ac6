"""The commands' arguments. `fit`, `resume` and `test` hand their other flags to LightningCLI."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import TypeAlias

from histosynth.cli import commands

Handler: TypeAlias = Callable[[Namespace, list[str]], None]
_MODEL = "a run folder (its best checkpoint), a checkpoint or a safetensors file"
_FLAGS = "Also takes the flags of `histosynth fit --help`."


def build_parser() -> ArgumentParser:
    """The parser of every command."""
    parser = ArgumentParser(
        "histosynth", description="Train, score and apply generative models for medical images.", allow_abbrev=False
    )
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(handler: Handler, takes_flags: bool = False, own_help: bool = True) -> ArgumentParser:
        summary = (handler.__doc__ or "").strip()
        added = subparsers.add_parser(
            handler.__name__,
            help=summary,
            description=summary,
            epilog=_FLAGS if takes_flags else None,
            add_help=own_help,
            allow_abbrev=False,
        )
        added.set_defaults(handler=handler, takes_flags=takes_flags)
        return added

    demo = command(commands.demo)
    demo.add_argument("--out", metavar="DIR", help="a new or empty folder (default: a new one under runs/)")

    command(commands.recipes)
    command(commands.fit, takes_flags=True, own_help=False)
    _add_run(command(commands.resume, takes_flags=True), "a run folder (its last checkpoint) or a checkpoint")

    test = command(commands.test, takes_flags=True)
    _add_run(test)
    _add_json(test)

    generate = command(commands.generate)
    _add_run(generate, _MODEL)
    generate.add_argument("--count", type=int, required=True, metavar="N", help="how many images")
    generate.add_argument("--seed", type=int, help="chooses the sequence of images (default: 0)")
    generate.add_argument("--label", help="a class of a conditional model (default: in the training proportions)")
    generate.add_argument("--truncation", type=float, help="below 1, trades variety for typical images (default: 1)")
    generate.add_argument("--interpolate", type=int, metavar="N", help="put N in-between images after each one")
    generate.add_argument(
        "--tau", type=float, help="fundus: vessel density, 0.2 to 0.4 (default: it varies around 0.3)"
    )
    generate.add_argument(
        "--masks", metavar="DIR", help="fundus: paint the masks in DIR/vessels and DIR/discs, in turn"
    )
    generate.add_argument("--batch_size", type=int, help="images handed on at once; it changes no pixel")
    _add_output(generate, "a folder")

    translate = command(commands.translate)
    _add_run(translate, _MODEL)
    translate.add_argument("--reverse", action="store_true", help="from the target stain to the source stain")
    translate.add_argument(
        "--edit", nargs="+", type=_numbers, metavar="STRENGTH", help="xAI-CycleGAN: -3 to 3 for each SeFa direction"
    )
    _add_conversion(translate)

    upscale = command(commands.upscale)
    _add_run(upscale, f"{_MODEL}; or `bicubic`")
    _add_conversion(upscale)

    annotate = command(commands.annotate)
    _add_run(annotate, _MODEL)
    annotate.add_argument("input", metavar="INPUT", help="a photograph, a folder of them, or a published data set")
    _add_output(annotate, "a folder, to which each segmenter adds its masks")

    tile = command(commands.tile)
    tile.add_argument("slides", nargs="+", metavar="SLIDE", help="a slide, or a folder of slides")
    tile.add_argument("--out", required=True, metavar="DIR", help="a new folder, or one to continue or add to")
    tile.add_argument("--size", type=int, help="the tiles' side (default: 256)")
    tile.add_argument("--downsample", type=float, help="scanned pixels to one of a tile (default: 4)")
    tile.add_argument("--min_entropy", type=float, help="tiles with no more bits than this are dropped (default: 3)")
    _add_slide_input(tile, "the tiles' pixel size, in place of --downsample")

    evaluate = command(commands.evaluate)
    evaluate.add_argument("--real", required=True, metavar="DIR", help="the real images")
    evaluate.add_argument("--generated", required=True, metavar="DIR", help="the generated images")
    evaluate.add_argument("--paired", action="store_true", help="compare files of the same stem: PSNR, SSIM and more")
    evaluate.add_argument("--extractor", metavar="NAME", help="inception (the default), dinov2, random or a timm model")
    evaluate.add_argument("--weights", metavar="FILE", help="the extractor's weights, in place of the download")
    evaluate.add_argument("--samples", type=int, metavar="N", help="use a seeded subset of at most N images a side")
    evaluate.add_argument("--train", metavar="DIR", help="check for copies of these; --real must then be held out")
    evaluate.add_argument("--sheet", metavar="PNG", help="with --train, draw the nearest pairs in this new file")
    evaluate.add_argument("--niqe", action="store_true", help="add NIQE")
    evaluate.add_argument("--niqe_parameters", metavar="FILE", help="add NIQE, with this file in place of the download")
    evaluate.add_argument("--ma", action="store_true", help="add the Ma score (needs pyiqa, which is non-commercial)")
    _add_device(evaluate)
    _add_json(evaluate)

    compare = command(commands.compare)
    compare.add_argument("runs", nargs="+", metavar="RUN", help="a run folder, or a folder of runs")
    compare.add_argument("--out", metavar="HTML", help="the page; the table goes beside it, as .csv")
    _add_overwrite(compare)

    sweep = command(commands.sweep, takes_flags=True)
    sweep.add_argument(
        "file", metavar="FILE", help="a sweep in W&B's format, or a built-in one such as sweeps/sr_study"
    )
    sweep.add_argument("--out", required=True, metavar="DIR", help="a new folder, or that of the sweep to continue")
    sweep.add_argument("--size", choices=["small", "smoke"], help="use this size of each recipe in the sweep")
    sweep.add_argument("--parallel", type=int, metavar="N", help="most trials at once (default: as many as fit)")
    sweep.add_argument(
        "--slurm", nargs="*", type=_option, metavar="KEY=VALUE", help="run on Slurm, with sbatch's options"
    )
    sweep.add_argument("--seed", type=int, help="of random and Bayesian choices (default: 0)")
    sweep.add_argument("--retry", action="store_true", help="run the failed trials again")

    dashboard = command(commands.dashboard)
    dashboard.add_argument("folder", metavar="DIR", help="a run, or a folder of runs")
    dashboard.add_argument("--port", type=int, help="on 127.0.0.1 (default: the first free one from 6006)")

    export = command(commands.export)
    _add_run(export)
    export.add_argument("--out", required=True, metavar="FILE", help="a name that ends in .safetensors or .onnx")
    export.add_argument("--reverse", action="store_true", help="ONNX: a stain model's other direction")
    _add_overwrite(export)

    app = command(commands.app, takes_flags=True)
    app.add_argument("runs", nargs="+", metavar="RUN", help=_MODEL)
    app.add_argument("--slides", nargs="+", metavar="SLIDE", help="slides to pick regions from")
    app.add_argument(
        "--study", metavar="DIR", help="show only a reader study, kept in this folder (default: RUN/study)"
    )
    app.add_argument("--pairs", type=int, metavar="N", help="most pairs in a new study (default: 20)")
    app.add_argument("--seed", type=int, help="of a new study's pairs and their order (default: 0)")
    app.add_argument("--port", type=int, help="on 127.0.0.1 (default: the first free one from 8501)")
    _add_device(app)
    _add_trust(app)

    study = command(commands.study)
    study.add_argument("folder", metavar="DIR", help="the study's folder")
    study.add_argument("--out", metavar="CSV", help="write every answer to this file")
    _add_overwrite(study)
    return parser


def _add_run(parser: ArgumentParser, meaning: str = "a run folder (its best checkpoint) or a checkpoint") -> None:
    parser.add_argument("run", metavar="RUN", help=meaning)
    _add_trust(parser)


def _add_trust(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--trust", action="append", default=[], metavar="MODULE", help="a module of your own that the run may import"
    )


def _add_output(parser: ArgumentParser, meaning: str) -> None:
    parser.add_argument("--out", required=True, metavar="PATH", help=meaning)
    _add_overwrite(parser)
    parser.add_argument(
        "--precision",
        choices=["auto", "32", "bf16", "16"],
        default="auto",
        help="auto takes bf16 where it is native and stays within 45 dB of fp32",
    )
    _add_device(parser)


def _add_overwrite(parser: ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace outputs that exist")


def _option(text: str) -> tuple[str, str | bool]:
    key, has_value, value = text.partition("=")
    return key, value if has_value else True


def _add_slide_input(parser: ArgumentParser, scale_meaning: str) -> None:
    parser.add_argument("--microns_per_pixel", type=float, help=scale_meaning)
    parser.add_argument("--slide_microns_per_pixel", type=float, help="the slide's pixel size, if its file has none")
    parser.add_argument("--scene", help="number or name of the slide's scan (default: the largest)")


def _numbers(text: str) -> list[float]:
    return [float(part) for part in text.split(",") if part.strip()]


def _add_conversion(parser: ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", help="an image, a folder searched recursively, or a slide")
    parser.add_argument("--tile", type=int, help="side of the tiles that an image is processed in")
    _add_output(parser, "a folder, or a .png file for one image, or a .tif file for a slide")
    _add_slide_input(parser, "the scale at which to read a slide (default: the model's, else the finest)")
    parser.add_argument("--layout", choices=["openslide", "ome"], help="of the pyramid (default: openslide)")
    parser.add_argument("--compression", choices=["jpeg", "deflate"], help="of the pyramid (default: jpeg)")


def _add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")


def _add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print only the scores and their protocol, as JSON")
