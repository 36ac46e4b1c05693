"""Line i against the references of line i: sacreBLEU, chrF and ROUGE, from 0 to 100."""

from collections.abc import Callable, Sequence
from importlib.metadata import version
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray
from sacrebleu.metrics import BLEU, CHRF

from fairseq_coopgan.errors import require
from fairseq_coopgan.metrics.ngrams import shared_characters
from fairseq_coopgan.metrics.rouge import UNSPACED, rouge

PAIRS_AT_ONCE = 200  # so that the sorting stays in the cache
TOKENIZERS = ("13a", "intl", "zh", "char", "none")


class Statistics(NamedTuple):
    """A metric, split into what each line adds and how a sum of lines becomes a score."""

    lines: NDArray[np.float64]  # [lines, statistics]
    from_sum: Callable[[Any], float]

    def score(self) -> float:
        return self.from_sum(self.lines.sum(axis=0))


class PairedScorer:
    """`columns` holds a list for each reference, blank where a line has fewer."""

    def __init__(
        self, columns: Sequence[Sequence[str]], bleu_tokenizer: str | None = None, stem: bool = True
    ) -> None:
        self._rows = [[text for text in row if text] or [""] for row in zip(*columns, strict=True)]
        require(any(map(any, self._rows)), "there are no references")
        padded: Any = [
            [row[i] if i < len(row) else None for row in self._rows]
            for i in range(max(map(len, self._rows)))
        ]
        tokenize = bleu_tokenizer or _bleu_tokenizer(columns[0])
        tokenize = {"space": "none", "word": "13a"}.get(tokenize, tokenize)
        require(tokenize in TOKENIZERS, f"--tokenizer {tokenize}: choose {', '.join(TOKENIZERS)}")
        self._bleu: Any = BLEU(tokenize=tokenize, force=True, references=padded)
        self._chrf: Any = CHRF()
        self._chrf.num_refs = self._bleu.num_refs
        self._stem = stem

    def signature(self) -> str:
        parts = [f"bleu|{self._bleu.get_signature()}", f"chrf|{self._chrf.get_signature()}"]
        stem = "porter" if self._stem else "no"
        return " ".join([*parts, f"rouge|f1|stem:{stem}|version:{version('rouge-score')}"])

    def statistics(self, outputs: Sequence[str]) -> dict[str, Statistics]:
        require(
            len(outputs) == len(self._rows),
            f"{len(outputs)} outputs for {len(self._rows)} references; they must pair line by line",
        )
        result = {
            "bleu": _summed_by(self._bleu, self._bleu._extract_corpus_statistics(outputs, None)),
            "chrf": _summed_by(self._chrf, self._chrf_lines(outputs)),
        }
        for kind, scores in rouge(outputs, self._rows, self._stem).items():
            lines = np.column_stack([scores, np.ones_like(scores)])
            result[kind] = Statistics(lines, lambda total: float(total[0] / total[1]))
        return result

    def _chrf_lines(self, outputs: Sequence[str]) -> list[list[float]]:
        """sacreBLEU's statistics for each line's best reference, counted for many at once."""
        pairs = [(out, text) for out, row in zip(outputs, self._rows, strict=True) for text in row]
        orders, counted = np.arange(self._chrf.char_order)[:, None], []
        for start in range(0, len(pairs), PAIRS_AT_ONCE):
            sides = zip(*pairs[start : start + PAIRS_AT_ONCE], strict=True)
            ours, theirs = (["".join(text.split()) for text in side] for side in sides)
            made, wanted = (np.maximum(0, list(map(len, s)) - orders) for s in (ours, theirs))
            columns = [made * (wanted > 0), wanted, shared_characters(ours, theirs, len(orders))]
            counted += np.stack(columns).T.reshape(len(ours), -1).tolist()
        remaining = iter(counted)
        return [
            max(islice(remaining, len(row)), key=self._chrf._compute_f_score) for row in self._rows
        ]

    def scores(self, outputs: Sequence[str]) -> dict[str, float]:
        return {name: statistics.score() for name, statistics in self.statistics(outputs).items()}


def _summed_by(metric: Any, statistics: list[list[float]]) -> Statistics:
    lines = np.array(statistics, dtype=float)
    return Statistics(lines, lambda total: metric._compute_score_from_stats(total.tolist()).score)


def _bleu_tokenizer(references: Sequence[str]) -> str:
    """sacreBLEU's default would take a whole unspaced sentence for one word."""
    text = "".join(references[:1000])
    unspaced = regex.findall(f"[{UNSPACED}]", text)
    if 2 * len(unspaced) <= len(regex.findall(r"\p{L}", text)):
        return "13a"
    return "zh" if len(regex.findall(r"\p{Han}", text)) > 0.95 * len(unspaced) else "char"
