"""The tables of docs/benchmarks.md that benchmarks write, each between two markers."""

from pathlib import Path

from benchmarks.harness import default_precision, in_fresh_process
from data_modules.parallel import core_count

_PAGE = Path(__file__).parent.parent / "docs/benchmarks.md"


def write_rows(table: str, header: list[str], rows: list[list[str]]) -> None:
    """Print rows, and replace those that begin with the same cell. Rows from other hardware are dropped."""
    new, marker = [_line(row) for row in rows], f"<!-- {table} -->\n"
    print(_line(header), *new, sep="\n", flush=True)
    head = [f"Measured on {in_fresh_process(_hardware)}.", "", _line(header), _line(["---"] * len(header))]
    before, block, after = _PAGE.read_text().split(marker)
    lines = block.strip().splitlines()
    groups: dict[str, list[str]] = {}
    for line in lines[len(head) :] if lines[: len(head)] == head else []:
        groups.setdefault(line.split(" | ")[0], []).append(line)
    groups[new[0].split(" | ")[0]] = new
    text = "\n".join(["", *head, *(line for group in groups.values() for line in group), "", ""])
    _PAGE.write_text(marker.join([before, text, after]))


def _line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _hardware() -> str:
    import torch

    cores = f"{core_count()} CPU cores with {torch.backends.cpu.get_cpu_capability()}"
    gpu = f"{torch.cuda.get_device_name()} and " if torch.cuda.is_available() else ""
    return f"{gpu}{cores}, where the default precision is {default_precision()}"
