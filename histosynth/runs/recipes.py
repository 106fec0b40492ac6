"""Finding recipes by name, and unfolding what a config file extends."""

import difflib
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from data_modules.errors import UserError

MAX_CONFIG_BYTES, MAX_CONFIG_VALUES, MAX_CONFIG_DEPTH = 2**20, 100_000, 32
_PARTS, _SWEEPS = "parts", "sweeps"  # The parts are settings that several recipes share.


class Recipe(NamedTuple):
    """A built-in config, what it is, and what it needs."""

    name: str
    about: str
    needs: str


def recipes() -> list[Recipe]:
    """List the built-in recipes."""
    listed = []
    for name in _recipe_names():
        layers = _unfold(_built_in(name))
        about = " ".join(layer["about"] for layer in layers if "about" in layer)
        listed.append(Recipe(name, about, [layer["needs"] for layer in layers if "needs" in layer][-1]))
    return listed


def config_layers(name: str) -> list[dict[str, Any]]:
    """The settings of a recipe or file, most general first."""
    layers = _unfold(_locate(name, Path()))
    return [{key: value for key, value in layer.items() if key not in ("about", "needs")} for layer in layers]


def sweeps() -> dict[str, str]:
    """The built-in sweeps, and what each compares."""
    paths = sorted(_folder().glob(f"{_SWEEPS}/*.yaml"))
    return {f"{_SWEEPS}/{path.stem}": read_config(path)["description"] for path in paths}


def locate_sweep(name: str) -> Path:
    """A sweep file, or the built-in one of this name."""
    built_in = _built_in(f"{_SWEEPS}/{name.strip().lower().removeprefix(f'{_SWEEPS}/').removesuffix('.yaml')}")
    if not (path := next((path for path in (Path(name).expanduser(), built_in) if path.is_file()), None)):
        raise UserError(f"There is no sweep file named {name}. The built-in ones are {', '.join(sweeps())}.")
    return path


def flat_settings(config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """A config's values by flag, such as `model.lr`. A part's class is under its own name, such as `model`."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        flag = prefix if key in ("init_args", "class_path") else f"{prefix}.{key}".lstrip(".")
        flat |= flat_settings(value, flag) if isinstance(value, dict) else {flag: value}
    return flat


def read_config(path: Path) -> dict[str, Any]:
    """One YAML or JSON file, within the limits of size and nesting."""
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise UserError(f"{path} is too large for a config: the limit is {MAX_CONFIG_BYTES} bytes.")
    try:
        config = yaml.load(path.read_bytes(), _Loader)
    except RecursionError:
        raise UserError(f"{path} exceeds the limit of {MAX_CONFIG_DEPTH} levels.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(config, dict):
        raise UserError(f"{path} holds no settings. A config has keys such as `extends`, `model` and `data`.")
    check_config_size(config, path)
    return config


def check_config_size(config: object, path: Path) -> None:
    """Refuse runaway nesting. Aliases can make a short file unfold without end."""
    waiting, count = [(config, 0)], 0
    while waiting:
        value, depth = waiting.pop()
        children = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
        count += len(children)
        if depth > MAX_CONFIG_DEPTH or count > MAX_CONFIG_VALUES:
            raise UserError(f"{path} exceeds the limit of {MAX_CONFIG_DEPTH} levels or {MAX_CONFIG_VALUES:,} values.")
        waiting += [(inner, depth + 1) for inner in children]


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Refuse a repeated key, of which PyYAML would silently keep the last."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.YAMLError(f"`{key.value}` appears twice (line {key.start_mark.line + 1}). Merge the two.")
            seen.add(str(key.value) if isinstance(key, yaml.ScalarNode) else id(key))
        return super().construct_mapping(node, deep)


def _folder() -> Path:
    return Path(str(files("histosynth.experiments")))


def _built_in(name: str) -> Path:
    return _folder() / f"{name}.yaml"


def _recipe_names() -> list[str]:
    return sorted(
        f"{path.parent.name}/{path.stem}"
        for path in _folder().glob("*/*.yaml")
        if path.parent.name not in (_PARTS, _SWEEPS)
    )


def _locate(name: str, beside: Path) -> Path:
    recipe = name.strip().lower().replace("\\", "/").removesuffix(".yaml")
    for path in (beside / Path(name).expanduser(), _built_in(recipe)):
        if path.is_file():
            return path
    close = difflib.get_close_matches(recipe, _recipe_names(), n=1)
    hint = f"Did you mean {close[0]}? " if close else ""
    raise UserError(f"There is no recipe or config file named {name}. {hint}`histosynth recipes` lists the recipes.")


def _unfold(path: Path) -> list[dict[str, Any]]:
    layers: list[dict[str, Any]] = []
    waiting = [path]
    while waiting:
        if len(layers) == MAX_CONFIG_DEPTH:
            raise UserError(f"{path} extends itself, or more than {MAX_CONFIG_DEPTH} files.")
        file = waiting.pop()
        layers.insert(0, read_config(file))
        if file.parent.parent == _folder() and file.parent.name != _PARTS:
            layers[0]["recipe"] = f"{file.parent.name}/{file.stem}"
        bases = layers[0].pop("extends", None) or []
        waiting += [_locate(str(base), file.parent) for base in (bases if isinstance(bases, list) else [bases])]
    return layers
