"""Shortens SQuAD's paragraphs around the answer, so that a cut never loses it."""

import re
from collections.abc import Callable, Sequence

from fairseq_coopgan.data.records import Record
from fairseq_coopgan.data.text import tidy
from fairseq_coopgan.data.tokenizers import Tokenizer
from fairseq_coopgan.errors import require


def fit_around_answers(
    records: Sequence[Record], fill: Callable[[Record], str], tokenizer: Tokenizer, limit: int
) -> list[str]:
    """For each record, the source with the widest window of words that has `limit` tokens."""
    windows = [_Window(record) for record in records]
    fits = [-1] * len(windows)  # bisection, with all records' tries tokenized together
    too_wide = [window.spare_words + 1 for window in windows]
    while rows := [i for i in range(len(windows)) if too_wide[i] - fits[i] > 1]:
        widths = [(fits[i] + too_wide[i]) // 2 for i in rows]
        texts = [fill(windows[i].widened(w)) for i, w in zip(rows, widths, strict=True)]
        for i, width, tokens in zip(rows, widths, tokenizer.split(texts), strict=True):
            (fits if len(tokens) <= limit else too_wide)[i] = width
    sources = [fill(window.widened(max(w, 0))) for window, w in zip(windows, fits, strict=True)]
    for record, source, width in zip(records, sources, fits, strict=True):
        if width < 0:  # the end will be cut off, which is fine if the template has the answer twice
            answer, tokens = tokenizer.split([tidy(record.fields["answer"]), source])
            require(
                tokenizer.join(answer).strip() in tokenizer.join(tokens[:limit]),
                f"{record.where}: the answer alone needs a higher --max-source-length",
            )
    return sources


class _Window:
    def __init__(self, record: Record) -> None:
        assert record.answer_span is not None
        self.record = record
        start, end = record.answer_span
        words = [match.span() for match in re.finditer(r"\S+", record.fields["context"])]
        self.starts = [a for a, _ in reversed(words) if a <= start] or [0]  # nearest first
        self.ends = [b for _, b in words if b >= end] or [end]
        self.spare_words = len(self.starts) + len(self.ends) - 2

    def widened(self, words: int) -> Record:
        after = min(len(self.ends) - 1, max(words // 2, words - len(self.starts) + 1))
        context = self.record.fields["context"][self.starts[words - after] : self.ends[after]]
        return self.record._replace(fields={**self.record.fields, "context": context})
