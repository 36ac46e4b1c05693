"""What a stage's log and timing files tell."""

import json
import re
from pathlib import Path
from statistics import fmean

Stats = dict[str, float]
LINE = re.compile(r"\| (valid|train_inner|train) \| (\{.*\})")
START = re.compile(r"\| starting model \| (.*)")


def seconds(stage: Path) -> int:
    """Over all attempts."""
    path = Path(f"{stage}.seconds")
    return sum(map(int, path.read_text().split())) if path.exists() else 0


class TrainingLog:
    """Of a fairseq-train with `--log-format json`. A resumed run's lines replace earlier ones."""

    def __init__(self, stage: Path) -> None:
        path = Path(f"{stage}.log")
        text = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
        self.validations: dict[int, Stats] = {}
        self._training: dict[int, Stats] = {}
        if start := START.search(text):
            pairs = map(str.split, start[1].split(" | "))
            self.validations[0] = {name: float(value) for name, value in pairs}
        for tag, line in LINE.findall(text):
            stats = {k.removeprefix(f"{tag}_"): float(v) for k, v in json.loads(line).items()}
            table = self.validations if tag == "valid" else self._training
            table[int(stats["num_updates"])] = stats

    def update_of(self, checkpoint: str) -> int | None:
        """`checkpoint` is the file's name."""
        updates = sorted(self.validations)
        if "best" in checkpoint:
            updates = [update for update in updates if self._is_best(self.validations[update])]
        return updates[-1] if updates else None

    def curve(self, metric: str) -> dict[int, float]:
        """To four digits, as the starting model's scores are logged."""
        found = sorted(self.validations.items())
        return {u: float(f"{stats[metric]:.4g}") for u, stats in found if metric in stats}

    def mean(self, name: str) -> float | None:
        values = [stats[name] for stats in self._training.values() if name in stats]
        return fmean(values) if values else None

    @staticmethod
    def _is_best(stats: Stats) -> bool:
        """The first validation of a run has no `best_` entry."""
        return all(
            stats[k.removeprefix("best_")] == stats[k] for k in stats if k.startswith("best_")
        )
