"""log p of given tokens, without ever holding all logits at once."""

import math
from collections.abc import Callable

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


def chunk_size(features: Tensor) -> int:
    """How many tokens get their logits at once. On a CPU they should stay in the cache."""
    return max(128, 2 * features.shape[-1]) if features.is_cpu else 4096


def token_log_probs(
    logits_of: Callable[[Tensor], Tensor],
    features: Tensor,
    tokens: Tensor,
    is_token: Tensor,
    rules: Rules | None = None,
    inputs: Ints | None = None,
) -> Tensor:
    """[B, T], and 0 where not `is_token`. With `rules`, row b is an output for `inputs[b]`, or 0.

    `logits_of` must return a new tensor.
    """
    features, targets = features[is_token], tokens[is_token]
    size = chunk_size(features)
    if rules is not None:
        rows, depths = np.nonzero(is_token.cpu().numpy())
        token_inputs = 0 * rows if inputs is None else inputs[rows]

    def logits(span: slice, chunk: Tensor) -> Tensor:
        found = at_least_float32(logits_of(chunk))
        return found if rules is None else rules.apply(found, token_inputs[span], depths[span])

    parts = []
    for index, chunk in enumerate(features.split(size)):
        span = slice(index * size, (index + 1) * size)
        part = None
        if chunk.is_cpu and not torch.is_grad_enabled():
            part = _log_probs_in_place(logits(span, chunk), targets[span])
        if part is None:
            part = -F.cross_entropy(logits(span, chunk), targets[span], reduction="none")
        parts.append(part)
    log_p = torch.cat(parts)
    return log_p.new_zeros(tokens.shape).masked_scatter(is_token, log_p)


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
