"""A run's measurements, read from the files that recipes/README.md lists."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fairseq_coopgan.corpora.corpus import NOTES
from fairseq_coopgan.data.text import read_lines, read_text
from fairseq_coopgan.errors import require
from fairseq_coopgan.evaluation.point import Point, main_point, read_points
from fairseq_coopgan.report.logs import TrainingLog, seconds

EXAMPLES = 3


@dataclass
class Result:
    """One row, with one seed."""

    seed: str
    checkpoint: str
    log: TrainingLog
    training_seconds: int
    decoding_seconds: int
    scores: dict[str, float | None] = field(default_factory=dict)
    gain: dict[str, float] = field(default_factory=dict)  # in BLEU, over the baseline
    points: list[Point] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)

    @property
    def update(self) -> int | None:
        return self.log.update_of(Path(self.checkpoint).name)

    @property
    def validation(self) -> dict[str, float]:
        return {} if self.update is None else self.log.validations[self.update]


class Run:
    def __init__(self, folder: Path) -> None:
        require((folder / "tables.json").is_file(), f"{folder} is not the --out of a recipe")
        self.layout: dict[str, Any] = json.loads(read_text(folder / "tables.json"))
        self.scale = read_lines(folder / "settings")[0].split()[-1]
        notes = (json.loads(read_text(path)) for path in sorted(folder.glob(f"*/{NOTES}")))
        self.notes = list(dict.fromkeys(note for part in notes for note in part))
        self._seeds = sorted(folder.glob("seed*"), key=lambda path: (len(path.name), path.name))

    def results(self, row: str, temperature: float = 1) -> list[Result]:
        """One for each seed with which the row has finished."""
        return list(filter(None, (_read(seed, row, temperature) for seed in self._seeds)))

    def seconds(self) -> int:
        stages = (path.with_suffix("") for seed in self._seeds for path in seed.rglob("*.seconds"))
        return sum(map(seconds, stages))


def _read(seed: Path, row: str, temperature: float) -> Result | None:
    folder = seed / "rows" / row
    is_paired = (folder / "score.done").exists()
    if not (is_paired or ((folder / "sweep.json").exists() and Path(f"{folder}.done").exists())):
        return None
    [checkpoint] = read_lines(folder / "checkpoint")
    training = seed / Path(checkpoint).parent
    result = Result(
        seed.name, checkpoint, TrainingLog(training), seconds(training), seconds(folder)
    )
    if is_paired:
        scores = json.loads(read_text(folder / "scores.json"))
        result.scores, result.gain = scores, scores["against_baseline"]["bleu"]
        result.examples = read_lines(folder / "outputs.txt")[:EXAMPLES]
    else:
        result.points = read_points(folder)
        point = main_point(result.points, temperature)
        result.scores, result.examples = point._asdict(), list(point.examples)
    result.scores["disc_accuracy"] = result.validation.get("disc_accuracy")
    result.scores["ess"] = result.log.mean("ess")
    return result
