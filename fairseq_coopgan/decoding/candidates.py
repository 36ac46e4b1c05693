"""The likeliest next tokens of many prefixes."""

import numpy as np
from numba import njit
from numpy.typing import NDArray
from torch import Tensor

from fairseq_coopgan.decoding.stepper import Floats, Ints


def likeliest(probs: Tensor, count: int) -> tuple[Ints, Floats]:
    """Tokens and probabilities [B, count], likeliest first; among equals, the lowest id."""
    if probs.is_cpu:  # several times faster than torch.topk
        return _scan(probs.numpy(), count)
    values, tokens = probs.sort(descending=True, stable=True)
    return tokens[:, :count].cpu().numpy(), values[:, :count].double().cpu().numpy()


@njit(cache=True)
def _scan(probs: NDArray, count: int) -> tuple[Ints, Floats]:
    tokens = np.zeros((len(probs), count), np.int64)
    values = np.zeros((len(probs), count))
    for row in range(len(probs)):
        best, ids, floor = values[row], tokens[row], 0.0
        for token, value in enumerate(probs[row]):
            if value > floor:
                rank = count - 1
                while rank > 0 and best[rank - 1] < value:
                    best[rank], ids[rank] = best[rank - 1], ids[rank - 1]
                    rank -= 1
                best[rank], ids[rank] = value, token
                floor = best[count - 1]
    return tokens, values
