"""The scores of one set of samples, and the files that hold them."""

import csv
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from fairseq_coopgan.atomic import published
from fairseq_coopgan.errors import require

POINTS = "sweep.json"


class Point(NamedTuple):
    """A margin is 1.96 standard errors of the mean over samples. None is not measured."""

    system: str
    temperature: float | None  # None for real text
    samples: int
    bleu4: float
    bleu4_margin: float
    self_bleu4: float
    self_bleu4_margin: float
    distinct: float
    copied: float
    bleu2: float
    bleu3: float
    bleu5: float
    entropy: float | None = None
    entropy_margin: float | None = None
    nll_oracle: float | None = None
    nll_oracle_margin: float | None = None
    lm: float | None = None
    lm_margin: float | None = None
    reverse_lm: float | None = None
    reverse_lm_margin: float | None = None
    ungrammatical: float | None = None
    ungrammatical_margin: float | None = None
    examples: Sequence[str] = ()


def write_points(points: Sequence[Point], folder: Path) -> None:
    write_csv([Point._fields[:-1], *(point[:-1] for point in points)], folder / "sweep.csv")
    with published(folder / POINTS) as draft:
        draft.write_text(json.dumps([point._asdict() for point in points]), encoding="utf-8")


def read_points(folder: Path) -> list[Point]:
    require((folder / POINTS).is_file(), f"{folder} holds no sweep")
    return [Point(**point) for point in json.loads((folder / POINTS).read_text(encoding="utf-8"))]


def main_point(points: Sequence[Point], temperature: float = 1) -> Point:
    """The model's point nearest to that temperature."""
    sampled = (point for point in points if point.temperature)
    return min(sampled, key=lambda point: abs((point.temperature or 0) - temperature))


def write_csv(rows: Iterable[Iterable[object]], path: Path) -> None:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""

    def as_text(cell: object) -> object:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if is_formula else cell

    with published(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(map(as_text, row) for row in rows)
