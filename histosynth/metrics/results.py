"""Scores together with how they were measured."""

import json
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Results:
    """Plain numbers by name, and the protocol that makes them comparable."""

    scores: dict[str, float] = field(default_factory=dict)
    protocol: dict[str, Any] = field(default_factory=dict)

    def merge(self, other: "Results") -> None:
        left_out = self.protocol.get("left_out", {}) | other.protocol.get("left_out", {})
        self.scores |= other.scores
        self.protocol |= other.protocol | {"left_out": left_out}

    def to_json(self) -> str:
        return json.dumps({"scores": self.scores, "protocol": self.protocol}, indent=2, allow_nan=False) + "\n"
