"""Whole corpora as flat arrays of numbers."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Numbered(NamedTuple):
    ids: NDArray[np.int64]  # every row's ids, end to end
    sizes: NDArray[np.int64]

    def positions(self) -> NDArray[np.int64]:
        """Each id's position in its row."""
        return np.arange(len(self.ids)) - np.repeat(np.cumsum(self.sizes) - self.sizes, self.sizes)

    def cut(self, limit: int) -> "Numbered":
        if self.sizes.max(initial=0) <= limit:
            return self
        return Numbered(self.ids[self.positions() < limit], np.minimum(self.sizes, limit))

    def keep(self, is_kept: NDArray[np.bool_]) -> "Numbered":
        return Numbered(self.ids[np.repeat(is_kept, self.sizes)], self.sizes[is_kept])

    def append(self, last: int) -> "Numbered":
        return Numbered(np.insert(self.ids, np.cumsum(self.sizes), last), self.sizes + 1)


class Numbering:
    """Numbers symbols in the order in which they first appear."""

    def __init__(self) -> None:
        self.numbers: dict[Any, int] = defaultdict(itertools.count().__next__)

    def __call__(self, rows: Iterable[Sequence[Hashable]]) -> Numbered:
        sizes: list[int] = []

        def measured(row: Sequence[Hashable]) -> Sequence[Hashable]:
            sizes.append(len(row))
            return row

        symbols = itertools.chain.from_iterable(map(measured, rows))
        ids = np.fromiter(map(self.numbers.__getitem__, symbols), np.int64)
        return Numbered(ids, np.array(sizes, np.int64))
