"""The command reference, from the parser: `python -m histosynth.cli.reference > docs/commands.md`."""

from argparse import Action, ArgumentParser

from histosynth.cli.parser import build_parser

_HEAD = """# Commands

Generated from the parser by `make reference`. [Training](training.md) explains the flags of `fit`, and
`histosynth fit --help` lists them all.
"""


def reference() -> str:
    """Markdown for every command."""
    (commands,) = (action.choices for action in build_parser()._actions if isinstance(action.choices, dict))
    return _HEAD + "".join(_section(name, parser) for name, parser in commands.items())


def _section(name: str, parser: ArgumentParser) -> str:
    rows = [f"| `{_usage(action)}` | {_meaning(action)} |" for action in parser._actions if action.dest != "help"]
    table = "\n".join(["\n| Argument | Meaning |", "|---|---|", *rows, ""]) if rows else ""
    flags = f" {parser.epilog}" if parser.epilog and name != "fit" else ""
    return f"\n## {name}\n\n{parser.description}{flags}\n{table}"


def _usage(action: Action) -> str:
    value = "" if action.nargs == 0 else str(action.metavar or action.dest.upper())
    return " ".join([*action.option_strings, value + ("..." if action.nargs in ("+", "*") else "")]).strip()


def _meaning(action: Action) -> str:
    choices = f"; one of {', '.join(map(str, action.choices))}" if action.choices else ""
    return f"{action.help}{choices}" + (" (required)" if action.required and action.option_strings else "")


if __name__ == "__main__":
    print(reference(), end="")
