"""LightningCLI's parser: from recipes and flags to one plain, complete config, and from that to objects."""

import copy
import difflib
import json
import re
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import yaml
from jsonargparse import ArgumentError, ArgumentParser, Namespace
from lightning.pytorch import Trainer
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from data_modules.base import ImageDataModule
from data_modules.errors import UserError
from histosynth.callbacks.checkpoints import CheckpointOptions
from histosynth.callbacks.options import ScoreOptions
from histosynth.callbacks.wandb_sink import WandbOptions
from histosynth.nn.pretrained import RANDOM
from histosynth.runs.recipes import config_layers, flat_settings
from histosynth.runs.trust import check_parsed, guarded_imports
from histosynth.tasks import Task

Config: TypeAlias = dict[str, Any]
Flags: TypeAlias = Mapping[str, Any] | Sequence[str]
"""Settings as `{"data.root": "images"}`, or as command-line words."""
Built = TypeVar("Built")

# Imported so that `--data NAME` and `--model NAME` find their classes by name alone.
_BUILT_IN = (
    "data_modules.fundus.folder",
    "data_modules.fundus.phantoms",
    "data_modules.image_folder",
    "data_modules.pcam",
    "data_modules.pcam200",
    "data_modules.sicapv2",
    "data_modules.stain_phantoms",
    "data_modules.unpaired_folders",
    "data_modules.vsi_tiles",
    "histosynth.tasks.fundus",
    "histosynth.tasks.sr",
    "histosynth.tasks.stain",
    "histosynth.tasks.synthesis",
)
_TRAINER_DEFAULTS = {"devices": 1, "num_sanity_val_steps": 0, "check_val_every_n_epoch": None, "benchmark": True}
_PATHS = ("root", "masks", "source", "target", "weights", "niqe_parameters", "vgg_weights", "backbone_weights")


class _Parser(LightningCLI):
    """Only parses: building waits until the data has been checked."""

    def __init__(self, command: str, words: list[str]) -> None:
        for module in _BUILT_IN:
            import_module(module)
        super().__init__(
            Task,
            ImageDataModule,
            subclass_mode_model=True,
            subclass_mode_data=True,
            trainer_defaults=_TRAINER_DEFAULTS,
            seed_everything_default=0,
            parser_kwargs={"prog": f"histosynth {command}", "exit_on_error": False, "allow_abbrev": False},
            args=words,
            run=False,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
        )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--run_dir", type=str | None, help="The run folder. By default, a new one under runs/.")
        parser.add_argument("--recipe", type=str | None, help="The recipe that the run derives from; only a label.")
        parser.add_class_arguments(ScoreOptions, "scores")
        parser.add_class_arguments(CheckpointOptions, "checkpoint")
        parser.add_class_arguments(WandbOptions, "wandb")

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        with _short_errors(parser):
            self.config = parser.parse_args(args)

    def _set_seed(self) -> None:
        pass

    def instantiate_classes(self) -> None:
        pass


def as_words(flags: Flags | None) -> list[str]:
    """Settings as command-line words."""
    if not isinstance(flags, Mapping):
        return [str(word) for word in flags or ()]
    texts = (
        str(value) if isinstance(value, str | Path) else json.dumps(value, default=str) for value in flags.values()
    )
    return [f"--{name}={text}" for name, text in zip(flags, texts, strict=True)]


def parse(command: str, words: Sequence[str], stored: Config | None = None, trust: Collection[str] = ()) -> Config:
    """Resolve `words`, on top of the `stored` settings of a run if there are any. Flags beat configs in any order."""
    configs, classes, flags = _sort_words(words)
    layers = [layer for name in configs for layer in config_layers(name)]
    if stored is not None:
        with guarded_imports(trust):
            check_parsed(_Parser(command, _as_config_words([stored])).config, trust)
        layers.insert(0, stored)
    elif not (configs or classes or {"-h", "--help"} & set(flags) or any(".help" in flag for flag in flags)):
        raise UserError("Choose a recipe or a file with --config. `histosynth recipes` lists the recipes.")
    if any(flag.startswith(("--trainer.max_steps", "--trainer.max_epochs")) for flag in flags):
        layers.append({"trainer": {"max_steps": -1, "max_epochs": None}})  # Else the config's other limit could win.
    cli = _Parser(command, [*_as_config_words(layers), *classes, *flags])
    with _short_errors(cli.parser):
        config = yaml.safe_load(cli.parser.dump(cli.config, skip_none=False, skip_validation=True))
    if not config.get("data"):
        raise UserError("No data set is chosen. Add --data NAME, as in --data ImageFolder --data.root DIR.")
    for section in (config["data"].get("init_args", {}), config["model"].get("init_args", {}), config["scores"]):
        for key in _PATHS:  # Stored in full, so that the run can be resumed from any folder.
            if isinstance(section.get(key), str) and (section[key] != RANDOM or "weights" not in key):
                section[key] = str(Path(section[key]).expanduser().absolute())
    return config


def build(base: type[Built], spec: Config, trust: Collection[str] | None = None) -> Built:
    """Instantiate a `class_path` with its `init_args`. Give `trust` if they come straight from a stored run."""
    parser = ArgumentParser(exit_on_error=False)
    parser.add_subclass_arguments(base, "built", fail_untyped=False)
    with nullcontext() if trust is None else guarded_imports(trust), _short_errors(parser):
        parsed = parser.parse_object({"built": copy.deepcopy(spec)})
    if trust is not None:
        check_parsed(parsed, trust)
    return _instantiate(parser, parsed)["built"]


def trainer_arguments(config: Config) -> dict[str, Any]:
    """The Trainer's arguments, with any callbacks and loggers built."""
    parser = LightningArgumentParser(exit_on_error=False)
    parser.add_lightning_class_args(Trainer, "trainer")
    with _short_errors(parser):
        parsed = parser.parse_object({"trainer": copy.deepcopy(config["trainer"])})
    return dict(vars(_instantiate(parser, parsed)["trainer"]))


def changed_settings(before: Config, after: Config, section: str = "") -> list[str]:
    """The flags whose values differ between two configs, or between two such sections of them."""
    old, new = flat_settings(before, section), flat_settings(after, section)
    return [f"--{flag}" for flag in old | new if old.get(flag) != new.get(flag)]


def _instantiate(parser: ArgumentParser, parsed: Namespace) -> Namespace:
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return parser.instantiate_classes(parsed)
    except (ValueError, TypeError) as error:
        cause: BaseException = error
        while cause.__cause__ and not isinstance(cause, UserError):  # The parser wraps what a constructor raises.
            cause = cause.__cause__
        raise UserError(f"A setting is not valid: {cause}") from error


def _as_config_words(layers: Sequence[Config]) -> list[str]:
    return [f"--config={json.dumps(layer, default=str, ensure_ascii=False)}" for layer in layers if layer]


def _sort_words(words: Sequence[str]) -> tuple[list[str], list[str], list[str]]:
    configs: list[str] = []
    classes: list[str] = []
    flags: list[str] = []
    remaining = iter(words)
    for word in remaining:
        name, has_value, value = word.partition("=")
        if name == "--ckpt_path":
            raise UserError("--ckpt_path is not supported. Use `histosynth resume RUN` or `histosynth test RUN`.")
        if name not in ("-c", "--config", "--data", "--model"):
            flags.append(f"--scores.{word[2:]}" if name == "--extractor" else word)
        elif not (value := value if has_value else next(remaining, "")):
            raise UserError(f"{name} needs a value.")
        elif name in ("-c", "--config"):
            configs.append(value)
        else:
            classes.append(f"{name}={value}")
    return configs, classes, flags


@contextmanager
def _short_errors(parser: ArgumentParser) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # Of deprecations between Lightning and jsonargparse.
            yield
    except ArgumentError as error:
        message = " ".join(str(error).split())
        raise UserError(message[:600] + _hint(message, parser)) from None


def _hint(message: str, parser: ArgumentParser) -> str:
    if "data" in message and re.search(r"\broot\b", message):
        return ". To train on a folder, add --data ImageFolder. Two stains take --data.source and --data.target."
    if "data" in message and re.search(r"\b(source|target)\b", message):
        return ". To train on two folders, add --data UnpairedFolders."
    if unknown := re.search(r"arguments: (--[\w.-]+)", message):
        close = difflib.get_close_matches(unknown[1], list(parser._option_string_actions), n=1)
        return f". Did you mean {close[0]}?" if close else ""
    if group := re.search(r'key "(data|model)"', message):
        return f". `histosynth fit --{group[1]}.help NAME` lists the options."
    return ""
