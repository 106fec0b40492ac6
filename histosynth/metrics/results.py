"""Scores together with how they were measured."""

import json
import math
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

INTERVALS = "intervals_95"
"""The protocol's entry that holds the 95% confidence interval of each score that has one."""
_CHECK = re.compile(r"(?!real_).*(memoris|copies|glass|lumen|structure|invert|positives|_flag|luminance)")


def is_medical_check(name: str) -> bool:
    """Whether a score looks for copies of patients, or for tissue that was changed."""
    return bool(_CHECK.match(name))


@dataclass
class Results:
    """Plain numbers by name, and the protocol that makes them comparable."""

    scores: dict[str, float] = field(default_factory=dict)
    protocol: dict[str, Any] = field(default_factory=dict)

    def merge(self, other: "Results") -> None:
        joined = {key: self.protocol.get(key, {}) | other.protocol.get(key, {}) for key in ("left_out", INTERVALS)}
        self.scores |= other.scores
        self.protocol |= other.protocol | joined

    def add_mean(self, name: str, values: Sequence[float]) -> None:
        """Add the mean of one value per image, with its interval."""
        self.scores[name] = statistics.fmean(values)
        if len(values) > 1:
            self.add_interval(name, statistics.stdev(values) / len(values) ** 0.5, len(values) - 1)

    def add_interval(
        self, name: str, standard_error: float, degrees_of_freedom: int, low: float = -math.inf, high: float = math.inf
    ) -> None:
        """Give a score Student's interval, cut to the values that it can take."""
        from scipy.special import stdtrit

        score, reach = self.scores[name], float(stdtrit(degrees_of_freedom, 0.975)) * standard_error
        self.protocol.setdefault(INTERVALS, {})[name] = [max(low, score - reach), min(high, score + reach)]

    def to_json(self) -> str:
        return json.dumps({"scores": self.scores, "protocol": self.protocol}, indent=2, allow_nan=False) + "\n"
