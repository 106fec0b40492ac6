"""A reader study on disk. Each answer is a file of its own, so readers never write to the same one."""

import json
import statistics
from dataclasses import asdict, astuple, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from data_modules.errors import UserError
from data_modules.files import write_text
from data_modules.images import Pixels, read_image
from data_modules.png import write_png
from data_modules.sheets import csv_text

FORMAT = 1
SIDES, RATINGS, LONGEST_COMMENT = ("Left", "Right"), range(1, 7), 2000
_GAP = 12


@dataclass(frozen=True)
class Answer:
    """`realism` rates the image that was not picked as the real one."""

    reader: str
    pair: int
    picked_real: bool
    realism: int
    comment: str

    @property
    def counted_realism(self) -> int:
        """As in Sloboda et al. (2024), a generated image that passed for real gets the top mark."""
        return self.realism if self.picked_real else RATINGS[-1]


class Study:
    """Fixed pairs of a real and a generated image. Each reader gets them in an order, and on sides, of their own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if not self.exists(folder):
            raise UserError(f"{folder} is not a reader study: it has no study.json.")
        self.facts: dict[str, Any] = _read(folder / "study.json")
        if (found := self.facts.get("format")) != FORMAT:
            raise UserError(f"{folder} has format {found}; this version reads {FORMAT}. Upgrade histosynth.")

    @staticmethod
    def exists(folder: Path) -> bool:
        return (folder / "study.json").exists()

    @classmethod
    def create(cls, folder: Path, pairs: list[tuple[Pixels, Pixels]], seed: int, facts: dict[str, Any]) -> "Study":
        """`pairs` holds the real image first. The study exists once all are written."""
        for number, pair in enumerate(pairs):
            for kind, image in zip(("real", "generated"), pair, strict=True):
                write_png(folder / "pairs" / f"{number:03d}-{kind}.png", image)
        write_text(
            folder / "study.json", json.dumps({"format": FORMAT, "pairs": len(pairs), "seed": seed} | facts, indent=1)
        )
        return cls(folder)

    def remaining(self, reader: str) -> list[int]:
        """The pairs that this reader has yet to answer, the next first."""
        return [pair for pair in self._plan(reader) if not self._file(reader, pair).exists()]

    def picture(self, reader: str, pair: int) -> Pixels:
        """Both images as one, so that they cannot differ in name, address, size or encoding."""
        left, right = (read_image(self.folder / "pairs" / f"{pair:03d}-{kind}.png") for kind in ("real", "generated"))
        parts = [left, np.full((len(left), _GAP, 3), 255, np.uint8), right]
        return np.hstack(parts if self._plan(reader)[pair] == SIDES[0] else parts[::-1])

    def record(self, reader: str, pair: int, side: str, realism: int, comment: str = "") -> None:
        """Save an answer at once. A pair's first answer stands."""
        if side not in SIDES or realism not in RATINGS:
            raise UserError("Pick the real image, and rate the other.")
        if not (file := self._file(reader, pair)).exists():
            answer = Answer(_name(reader), pair, side == self._plan(reader)[pair], realism, comment[:LONGEST_COMMENT])
            write_text(file, json.dumps(asdict(answer)))

    def answers(self) -> list[Answer]:
        answers = (Answer(**_read(file)) for file in self.folder.glob("answers/*/*.json"))
        return sorted(answers, key=lambda answer: (answer.reader, answer.pair))

    def summary(self) -> str:
        from scipy.stats import binomtest

        if not (answers := self.answers()):
            return "No answers yet."
        test = binomtest(sum(answer.picked_real for answer in answers), len(answers))
        low, high = test.proportion_ci(method="wilson")
        return (
            f"{len(answers)} answers from {len({answer.reader for answer in answers})} reader(s).\n"
            f"Accuracy {test.statistic:.1%} (95% Wilson interval {low:.1%} to {high:.1%}); chance is 50%.\n"
            f"Mean realism {statistics.fmean(answer.counted_realism for answer in answers):.2f} of {RATINGS[-1]}, "
            f"with a wrong pick counted as {RATINGS[-1]}."
        )

    def as_csv(self) -> str:
        header = [*(field.name for field in fields(Answer)), "counted_realism"]
        return csv_text([header, *([*astuple(answer), answer.counted_realism] for answer in self.answers())])

    def _plan(self, reader: str) -> dict[int, str]:
        """The pairs in this reader's order, each with the side of its real image. Sides are independent coin flips."""
        random, count = np.random.default_rng([self.facts["seed"], _key(reader)]), self.facts["pairs"]
        return dict(zip(random.permutation(count).tolist(), random.choice(SIDES, count).tolist(), strict=True))

    def _file(self, reader: str, pair: int) -> Path:
        return self.folder / "answers" / f"{_key(reader):016x}" / f"{pair:03d}.json"


def _name(reader: str) -> str:
    return " ".join(reader.casefold().split())


def _key(reader: str) -> int:
    return xxhash.xxh3_64_intdigest(_name(reader).encode())


def _read(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except ValueError as error:
        raise UserError(f"{file} is damaged ({error}).") from None
