"""ROUGE from `rouge-score`, with a tokenizer that keeps every script."""

import functools
import unicodedata
from collections.abc import Sequence

import numpy as np
import regex
from nltk.stem.porter import PorterStemmer
from numpy.typing import NDArray
from rouge_score.rouge_scorer import RougeScorer

KINDS = ("rouge1", "rouge2", "rougeL", "rougeLsum")
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
TOKEN = regex.compile(rf"[{UNSPACED}]\p{{M}}*|[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]+", regex.V1)
SENTENCE_END = regex.compile(r"""(?<=[.!?।؟]["'”’)]*)\s+|(?<=[。！？])""")


class AnyScriptTokenizer:
    """Equals rouge-score's own on ASCII. In scripts without spaces a character is a word."""

    def __init__(self, stem: bool) -> None:
        self._stem = functools.cache(PorterStemmer().stem) if stem else str

    def tokenize(self, text: str) -> list[str]:
        words = TOKEN.findall(unicodedata.normalize("NFC", text).lower())
        return [self._stem(word) if len(word) > 3 and word.isascii() else word for word in words]


def rouge(
    outputs: Sequence[str], references: Sequence[Sequence[str]], stem: bool
) -> dict[str, NDArray[np.float64]]:
    """Each line's F1, from 0 to 100, against the best of its references."""
    scorer = RougeScorer(list(KINDS), tokenizer=AnyScriptTokenizer(stem))
    lines = [
        scorer.score_multi([_sentence_a_line(text) for text in texts], _sentence_a_line(output))
        for output, texts in zip(outputs, references, strict=True)
    ]
    return {kind: np.array([100.0 * line[kind].fmeasure for line in lines]) for kind in KINDS}


def _sentence_a_line(text: str) -> str:
    """What ROUGE-Lsum expects. `<n>` marks the ends where the rule would guess wrong."""
    return text.replace("<n>", "\n") if "<n>" in text else SENTENCE_END.sub("\n", text)
