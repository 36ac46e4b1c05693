"""The counts behind `--cooling-phrase-weight`: of the training text, and of recent samples."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fairseq_coopgan.models.scoring import Chunk
from fairseq_coopgan.objectives import phrases
from fairseq_coopgan.objectives.cooling import Extra

RECENT_TEXTS, MOST_RECENT_TOKENS, MOST_REAL_TOKENS = 5000, 1 << 18, 1 << 22


class PhraseCritic:
    """The task keeps the recent samples, so that they are saved. Real text is the first of them."""

    def __init__(self, task: Any, weight: float) -> None:
        self._task, self._weight, self._eos = task, weight, task.target_dictionary.eos()
        dataset = task.real_text()
        ids = np.random.default_rng(0).permutation(dataset.ids)
        ids = ids[dataset.sizes[ids].cumsum() <= MOST_REAL_TOKENS]
        real = np.concatenate([dataset.targets[i].numpy() for i in ids])
        # Counts foretell only a shorter text. Past that, wear would drive out real phrases.
        usual = RECENT_TEXTS * len(real) // len(ids)
        self._horizon = min(usual, len(real) // 2, MOST_RECENT_TOKENS)
        self._credit = phrases.credit(real, self._eos, self._horizon)
        if not len(task.recent_samples):
            task.recent_samples = real[: self._horizon]

    def extras(self, chunks: Iterable[Chunk], text: Tensor) -> Iterator[Extra]:
        """What each token would cost at the places of each chunk, which together are `text`."""
        contexts, start = phrases.contexts_of(text.cpu().numpy(), self._eos), 0
        tables = self._credit, phrases.wear(self._task.recent_samples, self._eos)
        for chunk in chunks:
            span = slice(start, start + len(chunk.tokens))
            start = span.stop
            found = zip(*(table.after(contexts[:, span]) for table in tables), strict=True)
            places, tokens, costs = (torch.from_numpy(np.concatenate(x)) for x in found)
            yield Extra._make(x.to(text.device) for x in (places, tokens, self._weight * costs))

    def remember(self, text: Tensor) -> None:
        recent = np.concatenate([self._task.recent_samples, text.numpy()])
        self._task.recent_samples = recent[-self._horizon :]
