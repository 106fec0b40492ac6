"""Keeping a stored run's settings from running code that the user has not vouched for."""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from enum import Enum
from importlib import import_module
from importlib.abc import MetaPathFinder
from typing import Any

from jsonargparse import Namespace
from lightning.pytorch import Callback, LightningDataModule
from lightning.pytorch.loggers import Logger
from lightning.pytorch.profilers import Profiler
from torch import nn

from data_modules.errors import UserError

_OURS = ("histosynth", "data_modules")
_BUILDING_BLOCKS = (nn.Module, LightningDataModule, Callback, Logger, Profiler)


def _within(module: str, packages: Collection[str]) -> bool:
    return any(module == package or module.startswith(f"{package}.") for package in packages)


def _refusal(what: str, module: str) -> UserError:
    return UserError(f"This run asks for {what}, which could run any code. If you trust it, add --trust {module}.")


class _ImportGuard(MetaPathFinder):
    """Refuses the imports that the config parser makes by name, and only those."""

    def __init__(self, trusted: Collection[str]) -> None:
        self.trusted, self.refused = [*_OURS, *trusted], ""

    def find_spec(self, name: str, *args: Any, **kwargs: Any) -> None:
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__", "").startswith(("importlib", "_frozen_importlib")):
            frame = frame.f_back
        by_name = frame.f_code.co_name == "import_object" and frame.f_globals["__name__"].startswith("jsonargparse")
        allowed = _within(name, self.trusted) or any(_within(package, [name]) for package in self.trusted)
        if by_name and (not allowed or name.endswith(".__main__")):
            self.refused = self.refused or name
            raise ImportError(name)


@contextmanager
def guarded_imports(trusted: Collection[str]) -> Iterator[None]:
    """While parsing, let settings import only our modules and the `trusted` ones."""
    guard = _ImportGuard(trusted)
    sys.meta_path.insert(0, guard)
    try:
        yield
    except UserError:
        if not guard.refused:
            raise
        raise _refusal(f"the module {guard.refused}", guard.refused) from None
    finally:
        sys.meta_path.remove(guard)


def check_parsed(value: object, trusted: Collection[str]) -> None:
    """Refuse parsed settings that would call a function, or build anything but networks, data and callbacks."""
    if isinstance(value, Namespace):
        value = value.as_dict()
    if isinstance(value, dict):
        if isinstance(path := value.get("class_path"), str) and not _within(path, trusted):
            module, _, name = path.rpartition(".")
            known = module in sys.modules or _within(module, _OURS)
            target = getattr(import_module(module), name, None) if known else None
            if not (isinstance(target, type) and issubclass(target, _BUILDING_BLOCKS)):
                raise _refusal(path, module)
        value = list(value.values())
    if isinstance(value, list | tuple | set):
        for inner in value:
            check_parsed(inner, trusted)
    elif callable(value) and not isinstance(value, Enum):
        module = getattr(value, "__module__", None) or type(value).__module__
        if not _within(module, trusted):
            raise _refusal(f"{module}.{getattr(value, '__name__', type(value).__name__)}", module)
