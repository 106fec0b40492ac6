"""Sorting runs into groups whose scores can be ranked together."""

import math
from dataclasses import dataclass, field
from typing import Any

from histosynth.runs.comparison.summaries import RunSummary

# These describe the run or its references, and leave the meaning of its scores alone.
_NOT_PROTOCOL = {"checkpoint", "step", "trained_steps", "leaks_removed", "left_out", "notice", "reference", "data"}


@dataclass
class Group:
    """Runs that were scored alike, best first, and how their protocol differs from other groups' of their task."""

    protocol: dict[str, Any]
    runs: list[RunSummary] = field(default_factory=list)
    differences: dict[str, Any] = field(default_factory=dict)

    @property
    def title(self) -> str:
        if not self.protocol:
            return "Not scored"
        data = self.runs[0].protocol.get("data", "unknown data")
        return f"{self.protocol.get('task', 'Scores')} on {self.protocol.get('images', 'the')} images of {data}"

    @property
    def score_names(self) -> list[str]:
        """The score that ranks the runs, then the others, then the references."""
        names = list(dict.fromkeys(name for run in self.runs for name in run.scores))
        references = ("real_", "bicubic_", "reinhard_", "observer_")
        return sorted(names, key=lambda name: (name != self.protocol.get("ranked_by"), name.startswith(references)))


def group_runs(runs: list[RunSummary]) -> list[Group]:
    """Any disagreement on a fact that both protocols state keeps two runs apart. Runs with no scores come last."""
    groups: list[Group] = []
    for run in (run for run in runs if run.scores):
        protocol = {key: fact for key, fact in run.protocol.items() if key not in _NOT_PROTOCOL} or {"task": "Scores"}
        if not (group := next((group for group in groups if not _conflicts(group.protocol, protocol)), None)):
            groups.append(group := Group({}))
        group.protocol |= protocol
        group.runs.append(run)
    for group in groups:
        rivals = [other.protocol for other in groups if other.protocol.get("task") == group.protocol.get("task")]
        group.differences = {key: group.protocol[key] for other in rivals for key in _conflicts(group.protocol, other)}
        name, sign = group.score_names[0], 1 if group.protocol.get("goal") == "min" else -1
        group.runs.sort(key=lambda run: sign * run.scores[name] if name in run.scores else math.inf)
    unscored = [run for run in runs if not run.scores]
    return [*groups, *([Group({}, unscored)] if unscored else [])]


def varying_settings(runs: list[RunSummary]) -> list[str]:
    """The flags on which these runs differ."""
    known = [run.settings for run in runs if run.settings]
    flags = dict.fromkeys(flag for settings in known for flag in settings)
    return [flag for flag in flags if any(settings.get(flag) != known[0].get(flag) for settings in known)]


def _conflicts(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
    return [key for key in first if key in second and first[key] != second[key]]
