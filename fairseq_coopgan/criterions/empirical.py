"""The empirical distribution of a split: how often each row occurs in it."""

from collections import Counter
from typing import Any, NamedTuple

import torch
from torch import Tensor

from fairseq_coopgan.criterions.base import Batch

Key = tuple[bytes, bytes]


class Frequencies(NamedTuple):
    counts: Tensor  # [B] of each (source, target)
    log_p_source: Tensor  # [B] with it, p(y|x) becomes a distribution over pairs
    corpus_size: int


class Empirical:
    def __init__(self, dataset: Any, has_source: bool, pad: int) -> None:
        self._pad = pad
        items = (dataset[i] for i in range(len(dataset)))
        self._pairs = Counter(
            self._key(x["source"] if has_source else None, x["target"]) for x in items
        )
        self._sources = Counter(source for source, _ in self._pairs.elements())
        self._size = len(dataset)

    def _key(self, source: Tensor | None, target: Tensor) -> Key:
        def as_bytes(row: Tensor) -> bytes:
            ids = row.cpu().numpy()
            return ids[ids != self._pad].tobytes()

        return b"" if source is None else as_bytes(source), as_bytes(target)

    def counts(self, targets: Tensor) -> Tensor:
        """[B] how often each occurs in a split without a source."""
        return torch.tensor([self._pairs[self._key(None, row)] for row in targets.cpu()])

    def frequencies(self, batch: Batch) -> Frequencies | None:
        """None if the batch is not from this split."""
        sources = [None] * len(batch.target) if batch.source is None else list(batch.source)
        keys = [self._key(*row) for row in zip(sources, batch.target, strict=True)]
        if not all(key in self._pairs for key in keys):
            return None
        shares = torch.tensor([self._sources[s] / self._size for s, _ in keys], dtype=torch.double)
        return Frequencies(torch.tensor([self._pairs[k] for k in keys]), shares.log(), self._size)
