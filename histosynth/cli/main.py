"""The `histosynth` command."""

import logging
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

import histosynth
from data_modules.errors import Stopped, UserError
from histosynth.cli.parser import build_parser
from histosynth.startup import importing

_API_NEEDED = {"sweep": "fit"} | dict.fromkeys(("generate", "translate", "upscale", "annotate", "app"), "load")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    parser = build_parser()
    arguments, flags = parser.parse_known_args(argv)
    if flags and not arguments.takes_flags:
        parser.error(f"unrecognized arguments: {' '.join(flags)}")
    if arguments.command in ("fit", "sweep") or getattr(arguments, "trust", None):
        sys.path.append(str(Path.cwd()))  # So that a config can name a network file beside it.
    log, handler = logging.getLogger("histosynth"), logging.StreamHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    earlier_hook, threading.excepthook = threading.excepthook, _report_thread_error
    try:
        if argv is None:  # The process is ours.
            import_for(arguments.command)
        arguments.handler(arguments, flags)
    except Stopped as stop:
        print(stop, file=sys.stderr)
        return stop.exit_status
    except BrokenPipeError:  # As after `| head`.
        return 141
    except (UserError, OSError) as error:
        print(f"histosynth: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        log.removeHandler(handler)
        threading.excepthook = earlier_hook
    return 0


def import_for(command: str) -> None:
    """Load the libraries that a command needs, as quickly as only a process of our own may."""
    with importing():
        getattr(histosynth, _API_NEEDED.get(command, command), None)


def _report_thread_error(failure: threading.ExceptHookArgs) -> None:
    """TensorBoard's writer also raises its error, such as a full disk, in the main thread, which reports it."""
    if not type(failure.thread).__module__.startswith("tensorboard"):
        threading.__excepthook__(failure)
