"""The ways in which a command can end early without a bug."""

from collections.abc import Iterable
from importlib.util import find_spec


class UserError(Exception):
    """Bad input or settings. The message names the cause and the fix; the CLI prints it without a traceback."""


class Stopped(Exception):
    """A signal ended training, after a checkpoint was saved."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.exit_status = 128 + signal_number


def name_some(items: Iterable[object], most: int = 5) -> str:
    """List the first few items and count the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def require_positive(**settings: float | None) -> None:
    """Refuse any setting that is given and not above zero."""
    for name, value in settings.items():
        if value is not None and not value > 0:
            raise UserError(f"{name} must be above zero, not {value}.")


def require_extra(extra: str, *modules: str) -> None:
    """Say what to install if a command's optional libraries are missing."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise UserError(f"This needs {' and '.join(missing)}. Install the extra: pip install 'histosynth[{extra}]'")
