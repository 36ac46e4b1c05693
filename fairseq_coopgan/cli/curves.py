"""What `coopgan sweep` measures and draws."""

import csv
import itertools
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

import fairseq_coopgan
from fairseq_coopgan.atomic import published
from fairseq_coopgan.data.folder import Folder
from fairseq_coopgan.errors import require
from fairseq_coopgan.metrics.bleu import match_each_other, match_references
from fairseq_coopgan.metrics.diversity import copied_share, distinct_share


class Point(NamedTuple):
    """One set of samples. A margin is 1.96 standard errors of the mean over samples."""

    system: str
    temperature: float | None
    samples: int
    bleu4: float
    bleu4_margin: float
    self_bleu4: float
    self_bleu4_margin: float
    distinct: float
    copied: float


class Sweep:
    """Texts are compared in the symbols of the folder's tokenizer."""

    def __init__(self, data: Path, split: str, count: int, seed: int) -> None:
        self._folder, self._count, self._seed = Folder.open(data), count, seed
        require(self._folder.languages is None, "sweep is for data without a source")
        require(count > 1, "--num-samples must be at least 2")
        self._split = self._folder.vocabularies()[1].tokenizer.split
        self._training = set(self._text("train"))
        self._references = list(self._split(self._text(split)))
        self._longest = max(map(len, self._references))
        self._other_split = "test" if split == "valid" else "valid"

    def _text(self, split: str) -> list[str]:
        columns = self._folder.references(split)
        require(columns, f"sweep needs the {split} text that `coopgan prepare` keeps in the folder")
        return columns[0]

    def models(
        self, checkpoints: Sequence[Path], searches: Sequence[str], temperatures: Sequence[float]
    ) -> Iterator[Point]:
        for checkpoint in checkpoints:
            generator = fairseq_coopgan.load(checkpoint, self._folder.path)
            settings = list(itertools.product(searches, sorted(temperatures)))
            for search, temperature in tqdm(settings, str(checkpoint), disable=None):
                texts = generator.generate(
                    num_samples=self._count,
                    search=search,
                    temperature=temperature,
                    seed=self._seed,
                    max_len_b=2 * self._longest,
                )
                yield self._point(f"{search}: {checkpoint}", temperature, texts)

    def real_text(self) -> Point:
        """The other held-out split. Self-BLEU grows with the count, so the count is kept."""
        texts = self._text(self._other_split)
        require(len(texts) > 1, f"the {self._other_split} split needs at least two lines")
        drawn = random.Random(self._seed).sample(texts, min(self._count, len(texts)))
        return self._point(f"real text: {len(drawn):,} {self._other_split} lines", None, drawn)

    def _point(self, system: str, temperature: float | None, texts: list[str]) -> Point:
        samples = list(self._split(texts))
        quality = match_references(samples, self._references, 4).bleu(4)
        sameness = match_each_other(samples, 4).bleu(4)
        errors = 1.96 / len(texts) ** 0.5
        return Point(
            system,
            temperature,
            len(texts),
            float(quality.mean()),
            float(errors * quality.std()),
            float(sameness.mean()),
            float(errors * sameness.std()),
            distinct_share(texts),
            copied_share(texts, self._training),
        )


def write_csv(points: Sequence[Point], path: Path) -> None:
    """A system's name starts with its search, so a spreadsheet never takes it for a formula."""
    with published(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([Point._fields, *points])


def plot(points: Sequence[Point], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 5), layout="constrained")
    axes = figure.subplots()
    for system, group in itertools.groupby(points, lambda point: point.system):
        _, temperatures, _, quality, up, sameness, across, *_ = zip(*group, strict=True)
        style = "k*" if temperatures[0] is None else "o-"
        label = system.replace("$", r"\$")
        axes.errorbar(sameness, quality, up, across, fmt=style, markersize=5, label=label)
        for temperature, *place in zip(temperatures, sameness, quality, strict=True):
            if temperature is not None:
                axes.annotate(
                    f"{temperature:g}",
                    (place[0], place[1]),
                    (5, -11),
                    textcoords="offset points",
                    size=8,
                )
    axes.set(xlabel="self-BLEU-4 (lower is more diverse)", ylabel="BLEU-4 (higher is better)")
    axes.set_title("Quality against diversity, by temperature")
    axes.grid(alpha=0.3)
    axes.legend()
    with published(path) as draft:
        figure.savefig(draft, format="png", dpi=130)
