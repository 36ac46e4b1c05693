"""The n-grams of many sentences, counted by sorting."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairseq_coopgan.data.numbering import Numbered

Ints = NDArray[np.int64]


class Counts(NamedTuple):
    """One entry for each n-gram of each sentence, sorted by n-gram."""

    grams: Ints  # numbered from 0
    sentences: Ints
    counts: Ints

    def highest(self, counts: Ints) -> Ints:
        """For each entry, the highest of `counts` among the entries of its n-gram."""
        highest = np.zeros(len(self.grams), np.int64)
        np.maximum.at(highest, self.grams, counts)
        return highest[self.grams]

    def shared_with_rest(self, samples: int) -> NDArray:
        """For each of the first `samples` sentences, its n-grams that one of the others has."""
        return self.clipped_to(self.highest(self.counts * (self.sentences >= samples)), samples)

    def clipped_to(self, ceilings: Ints, samples: int) -> NDArray:
        return np.bincount(self.sentences, np.minimum(self.counts, ceilings), samples)[:samples]


def count_grams(text: Numbered, order: int) -> Iterator[Counts]:
    """Orders 1 to `order`. An n-gram that occurs once matches nothing, so it is not extended."""
    rows, symbols = len(text.sizes), text.ids.max(initial=0) + 1
    sentence = np.repeat(np.arange(rows), text.sizes)
    room = text.sizes[sentence] - text.positions()
    starts, grams = np.arange(len(text.ids)), text.ids
    for n in range(order):
        if n:
            goes_on = (room[starts] > n) & (np.bincount(grams)[grams] > 1)
            starts = starts[goes_on]
            longer = grams[goes_on] * symbols + text.ids[starts + n]
            starts, grams = _renumbered(starts, longer)
        pairs, counts = np.unique(grams * rows + sentence[starts], return_counts=True)
        yield Counts(pairs // rows, pairs % rows, counts)


def _renumbered(starts: Ints, keys: Ints) -> tuple[Ints, Ints]:
    """Both in the order of `keys`, which are numbered from 0. Later look-ups then run in order."""
    order = keys.argsort()
    keys = keys[order]
    return starts[order], np.cumsum(np.diff(keys, prepend=keys[:1]) > 0)


def shared_characters(firsts: list[str], seconds: list[str], order: int) -> NDArray:
    """[order, pairs] how many character n-grams the two texts of each pair have in common."""
    texts = [*firsts, *seconds]
    sizes = np.array([len(text) for text in texts])
    codes = np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32)
    pairs = np.repeat(np.arange(len(texts)) % len(firsts), sizes)
    symbols = np.unique(pairs << 21 | codes, return_inverse=True)[1]  # none is in two pairs
    counts = count_grams(Numbered(symbols, sizes), order)
    return np.array([entries.shared_with_rest(len(firsts)) for entries in counts])
