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
        stemmed = PorterStemmer().stem if stem else str
        self._stem = functools.cache(lambda w: stemmed(w) if len(w) > 3 and w.isascii() else w)

    def tokenize(self, text: str) -> list[str]:
        return list(map(self._stem, TOKEN.findall(unicodedata.normalize("NFC", text).lower())))


def rouge(
    outputs: Sequence[str], references: Sequence[Sequence[str]], stem: bool
) -> dict[str, NDArray[np.float64]]:
    """Each line's F1, from 0 to 100, against the best of its references."""
    tokenizer = AnyScriptTokenizer(stem)
    whole, by_sentence = (RougeScorer(k, tokenizer=tokenizer) for k in (KINDS[:3], KINDS[3:]))

    def scores(output: str, reference: str) -> list[float]:
        pair = _sentence_a_line(reference), _sentence_a_line(output)
        found = list(whole.score(*pair).values())
        # Between single sentences, Lsum is L.
        found += by_sentence.score(*pair).values() if "\n" in "".join(pair) else found[-1:]
        return [100.0 * score.fmeasure for score in found]

    pairs = zip(outputs, references, strict=True)
    lines = [np.max([scores(output, text) for text in texts], axis=0) for output, texts in pairs]
    return dict(zip(KINDS, np.transpose(lines), strict=True))


def _sentence_a_line(text: str) -> str:
    """What ROUGE-Lsum expects. `<n>` marks the ends where the rule would guess wrong."""
    return text.replace("<n>", "\n") if "<n>" in text else SENTENCE_END.sub("\n", text)
