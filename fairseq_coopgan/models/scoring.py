"""log p of given tokens, without ever holding all logits at once."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_coopgan.decoding.rules import Rules
from fairseq_coopgan.decoding.stepper import Ints, at_least_float32
from fairseq_coopgan.models.network import Encoded, Network

LOG2_E = math.log2(math.e)


def previous_tokens(tokens: Tensor, eos: int, pad: int) -> Tensor:
    """What a network reads to predict `tokens` [B, T]."""
    return F.pad(tokens[:, :-1], (1, 0), value=eos).masked_fill(tokens == pad, pad)


class Chunk(NamedTuple):
    logits: Callable[[], Tensor]  # computes [N, V] anew
    tokens: Tensor  # [N]


def in_chunks(
    logits_of: Callable[[Tensor], Tensor],
    features: Tensor,
    tokens: Tensor,
    is_token: Tensor,
    rules: Rules | None = None,
    inputs: Ints | None = None,
) -> Iterator[Chunk]:
    """The places where `is_token` [B, T]. With `rules`, row b is an output for `inputs[b]`, or 0.

    `logits_of` must return a new tensor. On a CPU, a chunk's logits should stay in the cache.
    """
    features, targets = features[is_token], tokens[is_token]
    size = max(128, 2 * features.shape[-1]) if features.is_cpu else 4096
    if rules is not None:
        rows, depths = np.nonzero(is_token.cpu().numpy())
        token_inputs = 0 * rows if inputs is None else inputs[rows]

    def logits(span: slice, chunk: Tensor) -> Tensor:
        found = at_least_float32(logits_of(chunk))
        return found if rules is None else rules.apply(found, token_inputs[span], depths[span])

    for index, chunk in enumerate(features.split(size)):
        span = slice(index * size, (index + 1) * size)
        yield Chunk(functools.partial(logits, span, chunk), targets[span])


def in_rows(parts: Sequence[Tensor], is_token: Tensor) -> Tensor:
    """[B, T] from a value for each token of each chunk, and 0 where not `is_token`."""
    return parts[0].new_zeros(is_token.shape).masked_scatter(is_token, torch.cat(list(parts)))


def token_log_probs(
    logits_of: Callable[[Tensor], Tensor],
    features: Tensor,
    tokens: Tensor,
    is_token: Tensor,
    rules: Rules | None = None,
    inputs: Ints | None = None,
) -> Tensor:
    """[B, T], and 0 where not `is_token`."""
    parts = []
    for logits, targets in in_chunks(logits_of, features, tokens, is_token, rules, inputs):
        part = None
        if targets.is_cpu and not torch.is_grad_enabled():
            part = _log_probs_in_place(logits(), targets)
        if part is None:
            part = -F.cross_entropy(logits(), targets, reduction="none")
        parts.append(part)
    return in_rows(parts, is_token)


def _log_probs_in_place(logits: Tensor, targets: Tensor) -> Tensor | None:
    """In half the time of a softmax. None on overflow: in float32, for a log p below -88."""
    own = logits.gather(1, targets[:, None])
    inverse_p = torch.add(own * -LOG2_E, logits, alpha=LOG2_E, out=logits).exp2_().sum(1)
    return -inverse_p.log() if inverse_p.max() < math.inf else None


def network_log_probs(
    network: Network,
    encoded: Encoded | None,
    tokens: Tensor,
    eos: int,
    pad: int,
    rules: Rules | None = None,
    inputs: Ints | None = None,
) -> Tensor:
    """[B, T] for `tokens` [B, T], with a source in `encoded` for each row."""
    features = network.features(encoded, previous_tokens(tokens, eos, pad))
    return token_log_probs(network.logits, features, tokens, tokens != pad, rules, inputs)
