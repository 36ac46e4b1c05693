"""Top-k and top-p truncation of next-token distributions."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class Nucleus(NamedTuple):
    """The fewest likeliest tokens whose mass reaches `top_p`, and at most `top_k` (0: no limit).

    Tokens that tie with the last one are kept too.
    """

    top_p: float = 1.0
    top_k: int = 0

    def truncate(self, probs: Tensor) -> Tensor:
        """[B, V] probabilities, zero outside the nucleus and not renormalised."""
        if self.top_p >= 1 and not self.top_k:
            return probs
        ordered = _descending(probs)[:, : self.top_k or None]
        last = ordered[:, -1:]
        if self.top_p < 1:
            wanted = torch.full_like(last, self.top_p)
            rank = torch.searchsorted(ordered.cumsum(1), wanted).clamp_max(ordered.shape[1] - 1)
            last = ordered.gather(1, rank)
        return probs * (probs >= last)


def _descending(probs: Tensor) -> Tensor:
    if probs.is_cpu:  # numpy sorts with SIMD, and torch does not
        negated = np.negative(probs.numpy())
        negated.sort()
        return torch.from_numpy(negated).neg_()
    return probs.sort(descending=True).values
