"""The comparison as one page that needs no network. Users' text reaches it as data, and is shown as text."""

import json
import re
from importlib.resources import files
from typing import Any

from data_modules.parallel import threaded_map
from histosynth.metrics.results import is_medical_check
from histosynth.runs.comparison.groups import Group, varying_settings
from histosynth.runs.comparison.pictures import pictures_of
from histosynth.runs.comparison.summaries import RunSummary

_MOST_POINTS = 600_000


def as_page(groups: list[Group], title: str, intro: str) -> str:
    """The page's HTML."""
    runs = [run for group in groups for run in group.runs]
    pictures = dict(
        zip((run.name for run in runs), threaded_map(lambda run: pictures_of(run, len(runs)), runs), strict=True)
    )
    thinning = 1 + sum(len(row) for run in runs for row in run.rows) // _MOST_POINTS
    data = {
        "title": title,
        "intro": intro,
        "groups": [
            {
                "title": group.title,
                "protocol": _texts(group.protocol),
                "differences": _texts(group.differences),
                "scores": [name for name in group.score_names if not is_medical_check(name)],
                "checks": [name for name in group.score_names if is_medical_check(name)],
                "settings": (flags := varying_settings(group.runs)),
                "runs": [_run(run, flags, thinning) | {"pictures": pictures[run.name]} for run in group.runs],
            }
            for group in groups
        ],
    }
    parts = {name: (files(__package__) / f"page.{name}").read_text() for name in ("html", "css", "js")}
    parts["data"] = json.dumps(data, separators=(",", ":"), default=str).replace("<", "\\u003c")
    return re.sub(r"\{\{(\w+)\}\}", lambda match: parts[match[1]], parts["html"])


def _run(run: RunSummary, flags: list[str], thinning: int) -> dict[str, Any]:
    rows = [row for at, row in enumerate(run.rows) if (len(run.rows) - 1 - at) % thinning == 0]
    curves: dict[str, list[float]] = {}  # Pairs of a row's number and its value.
    for at, row in enumerate(rows):
        for name, value in row.items():
            curves.setdefault(name, []).extend((at, int(value) if name == "step" else float(f"{value:.5g}")))
    return {
        "name": run.name,
        "recipe": str(run.settings.get("recipe") or ""),
        "state": run.state,
        "notes": [*run.notes, *filter(None, [run.protocol.get("notice")])],
        "steps": run.step,
        "seconds": run.seconds,
        "scores": run.scores,
        "intervals": run.intervals,
        "leaks": _text(run.protocol.get("leaks_removed")),
        "settings": [_text(run.settings.get(flag)) for flag in flags],
        "curves": curves,
        "sweep": run.sweep and run.sweep | {"values": _texts(run.sweep["values"])},
    }


def _texts(facts: dict[str, Any]) -> dict[str, str]:
    return {key: _text(fact) for key, fact in facts.items()}


def _text(fact: object) -> str:
    if isinstance(fact, dict):
        return "; ".join(f"{key}: {value}" for key, value in fact.items())
    return "" if fact is None else str(fact)
