"""The commands' arguments. `fit`, `resume` and `test` hand their other flags to LightningCLI."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import TypeAlias

from histosynth.cli import commands

Handler: TypeAlias = Callable[[Namespace, list[str]], None]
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

    upscale = command(commands.upscale)
    _add_run(upscale, "a run folder (its best checkpoint), a checkpoint, or `bicubic`")
    upscale.add_argument("input", metavar="INPUT", help="an image, or a folder searched recursively")
    upscale.add_argument("--tile", type=int, help="side of the input tiles; it sets memory use, not the result")
    _add_output(upscale, "a folder, or a .png file for one image")

    evaluate = command(commands.evaluate)
    evaluate.add_argument("--real", required=True, metavar="DIR", help="the real images")
    evaluate.add_argument("--generated", required=True, metavar="DIR", help="the generated images")
    evaluate.add_argument("--paired", action="store_true", help="compare files of the same stem: PSNR, SSIM and more")
    _add_device(evaluate)
    _add_json(evaluate)
    return parser


def _add_run(parser: ArgumentParser, meaning: str = "a run folder (its best checkpoint) or a checkpoint") -> None:
    parser.add_argument("run", metavar="RUN", help=meaning)
    parser.add_argument(
        "--trust", action="append", default=[], metavar="MODULE", help="a module of your own that the run may import"
    )


def _add_output(parser: ArgumentParser, meaning: str) -> None:
    parser.add_argument("--out", required=True, metavar="PATH", help=meaning)
    parser.add_argument("--overwrite", action="store_true", help="replace outputs that exist")
    parser.add_argument(
        "--precision",
        choices=["auto", "32", "bf16", "16"],
        default="auto",
        help="auto takes bf16 where it is native and stays within 45 dB of fp32",
    )
    _add_device(parser)


def _add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")


def _add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print only the scores and their protocol, as JSON")
