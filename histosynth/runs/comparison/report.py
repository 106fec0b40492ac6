"""`compare`."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from data_modules.errors import UserError
from data_modules.files import refuse_existing, write_text
from data_modules.sheets import csv_text
from histosynth.runs.comparison.groups import Group, group_runs
from histosynth.runs.comparison.page import as_page
from histosynth.runs.comparison.summaries import summarise_runs
from histosynth.runs.comparison.tables import as_rows, as_text

_INTRO = "The sample grids show images from the runs' data. Share this page only where you may share those."


@dataclass
class Comparison:
    """The runs in groups that were scored alike. Printing it gives the tables."""

    groups: list[Group]

    def __str__(self) -> str:
        return as_text(self.groups)


def compare(
    runs: str | Path | Iterable[str | Path],
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
    title: str = "Run comparison",
    intro: str = _INTRO,
) -> Comparison:
    """Compare runs, from their folders alone.

    Args:
        runs: Run folders, or folders of them such as a sweep's.
        out: An .html file for the page. The table goes beside it, as .csv.
        overwrite: Replace those files if they exist.
        title: The page's heading.
        intro: The line under it.
    """
    page = Path(out).expanduser() if out else None
    if page and page.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"--out {page} must end in .html. The CSV file is written beside it.")
    refuse_existing([file for file in (page, page.with_suffix(".csv")) if file.exists()] if page else [], overwrite)
    groups = group_runs(
        summarise_runs([Path(run).expanduser() for run in ([runs] if isinstance(runs, str | Path) else runs)])
    )
    if page:
        write_text(page, as_page(groups, title, intro))
        write_text(page.with_suffix(".csv"), csv_text(as_rows(groups)))
    return Comparison(groups)
