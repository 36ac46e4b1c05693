"""Samples from checkpoints at given temperatures, and scores each set."""

import math
import random
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairseq_coopgan.api import Generator, load
from fairseq_coopgan.data.folder import Folder
from fairseq_coopgan.data.grammar import is_grammatical
from fairseq_coopgan.errors import require
from fairseq_coopgan.evaluation.language_models import LanguageModels
from fairseq_coopgan.evaluation.point import Point
from fairseq_coopgan.metrics.bleu import match_each_other, match_references
from fairseq_coopgan.metrics.diversity import copied_share, distinct_share
from fairseq_coopgan.metrics.oracle import Oracle

EXAMPLES = 3
COLDEST, HOTTEST, BISECTIONS = 0.02, 1.5, 9


@dataclass(frozen=True)
class Settings:
    split: str = "valid"
    count: int = 1000
    seed: int = 1
    oracle: Path | None = None
    extras: Collection[str] = ()  # those of `lm`, `reverse_lm` and `ungrammatical` that are wanted
    options: dict[str, Any] = field(default_factory=dict)  # of `generate`


class Samples(NamedTuple):
    texts: list[str]
    nll: NDArray | None  # [S] under the distribution that drew them, where that is known
    lengths: NDArray  # [S] the tokens that were chosen; EOS is one, unless the length is fixed


class Sweep:
    """Texts are compared in the symbols of the folder's tokenizer."""

    def __init__(self, data: Path, settings: Settings) -> None:
        self._folder, self._settings = Folder.open(data), settings
        require(self._folder.languages is None, "sweep is for data without a source")
        require(settings.count > 1, "--num-samples must be at least 2")
        self._vocabulary = self._folder.vocabularies()[1]
        self._split = self._vocabulary.tokenizer.split
        training, held_out = self._text("train"), self._text(settings.split)
        self._training, self._references = set(training), list(self._split(held_out))
        self._oracle = settings.oracle and Oracle.load(settings.oracle)
        self._language_models = LanguageModels(self._vocabulary, training, held_out)

    def _text(self, split: str) -> list[str]:
        columns = self._folder.references(split)
        require(columns, f"sweep needs the {split} text that `coopgan prepare` keeps in the folder")
        return columns[0]

    def load(self, checkpoint: Path) -> Generator:
        return load(checkpoint, self._folder.path)

    def point(self, system: str, generator: Generator, search: str, temperature: float) -> Point:
        return self._scored(system, temperature, self._sample(generator, search, temperature))

    def temperature_like(self, generator: Generator, search: str, other: Point) -> float:
        """Where the entropy, with an oracle, or else self-BLEU-4 is nearest to that of `other`."""
        require(
            other.samples == self._settings.count,
            f"diversity depends on the count; use --num-samples {other.samples}",
        )

        def excess(temperature: float) -> float:
            samples = self._sample(generator, search, temperature)
            if self._oracle and samples.nll is not None and other.entropy is not None:
                return _rate(samples.nll, samples.lengths)[0] - other.entropy
            return (
                other.self_bleu4
                - match_each_other(list(self._split(samples.texts)), 4).bleu(4).mean()
            )

        cold, hot = COLDEST, HOTTEST
        for _ in range(BISECTIONS):
            middle = (cold + hot) / 2
            cold, hot = (cold, middle) if excess(middle) > 0 else (middle, hot)
        return round((cold + hot) / 2, 3)

    def real_text(self) -> Point:
        """The other held-out split. Self-BLEU grows with the count, so the count is kept."""
        split = "test" if self._settings.split == "valid" else "valid"
        texts = self._text(split)
        require(len(texts) > 1, f"the {split} split needs at least two lines")
        drawn = random.Random(self._settings.seed).sample(
            texts, min(self._settings.count, len(texts))
        )
        nll = self._oracle.nll(self._oracle.parse(drawn, split)) if self._oracle else None
        samples = Samples(drawn, nll, np.ones(len(drawn)))  # the oracle drew them
        return self._scored(f"real text: {len(drawn):,} {split} lines", None, samples)

    def _sample(self, generator: Generator, search: str, temperature: float) -> Samples:
        settings, is_fixed = self._settings, bool(self._vocabulary.fixed_length)
        options = {"max_len_b": 2 * max(map(len, self._references)), **settings.options}
        options |= {"search": search, "temperature": temperature, "seed": settings.seed}
        texts, nll, lengths = [], [], []
        for hypothesis in generator.hypotheses(None, settings.count, None, options):
            texts.append(generator.task.codec.decode(hypothesis["tokens"].tolist()))
            nll.append(-float(hypothesis["positional_scores"].sum()))
            lengths.append(len(hypothesis["tokens"]) - is_fixed)
        is_known = search == "sample" and not {"sampling_topp", "sampling_topk"} & set(options)
        return Samples(texts, np.array(nll) if is_known else None, np.array(lengths))

    def _scored(self, system: str, temperature: float | None, samples: Samples) -> Point:
        texts = samples.texts
        rows = list(self._split(texts))
        quality = match_references(rows, self._references)
        means = {
            "bleu4": _rate(quality.bleu(4)),
            "self_bleu4": _rate(match_each_other(rows, 4).bleu(4)),
        }
        if samples.nll is not None:
            means["entropy"] = _rate(samples.nll, samples.lengths)
        if self._oracle:
            means["nll_oracle"] = _rate(self._oracle.nll(self._oracle.parse(texts, system)))
        if "ungrammatical" in self._settings.extras:
            means["ungrammatical"] = _rate(np.array([not is_grammatical(t) for t in texts]))
        if "lm" in self._settings.extras:
            means["lm"] = _rate(*self._language_models.forward(texts))
        is_plotted = "lm" in self._settings.extras  # else real text is not worth a training run
        if "reverse_lm" in self._settings.extras and (temperature or is_plotted):
            means["reverse_lm"] = _rate(*self._language_models.reverse(texts))
        scores: dict[str, Any] = {f"bleu{n}": float(quality.bleu(n).mean()) for n in (2, 3, 5)}
        for name, (mean, margin) in means.items():
            scores |= {name: mean, f"{name}_margin": margin}
        scores |= {"distinct": distinct_share(texts), "copied": copied_share(texts, self._training)}
        return Point(system, temperature, len(texts), examples=texts[:EXAMPLES], **scores)


def _rate(totals: NDArray, sizes: NDArray | None = None) -> tuple[float, float]:
    """Sum of `totals` over sum of `sizes`, and its margin."""
    sizes = np.ones(len(totals)) if sizes is None else sizes
    rate = totals.sum() / sizes.sum()
    error = (totals - rate * sizes).std() / sizes.mean() / math.sqrt(len(totals))
    return float(rate), float(1.96 * error)
