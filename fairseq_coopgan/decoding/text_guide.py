"""A user's function from texts to scores, as a discriminator's stepper."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from fairseq_coopgan.decoding.stepper import Ints, Prompts, Step
from fairseq_coopgan.errors import require

Guide = Callable[[list[str]], Any]


class TextGuide:
    """Calls `guide` on whole prefixes, so it caches nothing but their tokens."""

    def __init__(
        self, guide: Guide, decode: Callable[[Sequence[int]], str], prompts: Prompts
    ) -> None:
        self._guide, self._decode, self._prompts = guide, decode, prompts
        self._prefixes: dict[int, tuple[int, ...]] = {}
        self._handles = itertools.count()

    def start(self, inputs: Ints) -> Step:
        return self._judge([self._prompt(i) for i in inputs])

    def extend(self, nodes: Ints, tokens: Ints) -> Step:
        pairs = zip(nodes.tolist(), tokens.tolist(), strict=True)
        return self._judge([(*self._prefixes[node], token) for node, token in pairs])

    def release(self, nodes: Ints) -> None:
        for node in nodes.tolist():
            del self._prefixes[node]

    def verdicts(self, inputs: Ints, tokens: Ints) -> torch.Tensor:
        """Of whole texts [B, T]. `decode` drops the padding."""
        rows = zip(inputs, tokens.tolist(), strict=True)
        return self._log_odds([(*self._prompt(i), *row) for i, row in rows])

    def _prompt(self, index: int) -> tuple[int, ...]:
        return tuple(self._prompts[index]) if self._prompts else ()

    def _judge(self, prefixes: list[tuple[int, ...]]) -> Step:
        nodes = np.fromiter(self._handles, np.int64, len(prefixes))
        self._prefixes.update(zip(nodes.tolist(), prefixes, strict=True))
        return Step(nodes, self._log_odds(prefixes))

    def _log_odds(self, prefixes: list[tuple[int, ...]]) -> torch.Tensor:
        scores = torch.as_tensor(
            self._guide([self._decode(p) for p in prefixes]), dtype=torch.double
        )
        require(
            scores.shape == (len(prefixes),) and ((scores >= 0) & (scores <= 1)).all(),
            "a guide must return one number from 0 to 1 for each text",
        )
        return scores.logit()
