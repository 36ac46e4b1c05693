"""log p of given tokens, without ever holding all logits at once."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_coopgan.decoding.rules import Rules
from fairseq_coopgan.decoding.stepper import Ints, at_least_float32
from fairseq_coopgan.models.network import Encoded, Network


def previous_tokens(tokens: Tensor, eos: int, pad: int) -> Tensor:
    """What a network reads to predict `tokens` [B, T]."""
    return F.pad(tokens[:, :-1], (1, 0), value=eos).masked_fill(tokens == pad, pad)


def token_log_probs(
    logits_of: Callable[[Tensor], Tensor],
    features: Tensor,
    tokens: Tensor,
    is_token: Tensor,
    rules: Rules | None = None,
    inputs: Ints | None = None,
) -> Tensor:
    """[B, T], and 0 where not `is_token`. With `rules`, row b is an output for `inputs[b]`."""
    size = max(64, 2 * features.shape[-1]) if features.is_cpu else 4096  # stay in the CPU's cache
    chunks = zip(features[is_token].split(size), tokens[is_token].split(size), strict=True)
    rows, depths = np.nonzero(is_token.cpu().numpy()) if rules else (None, None)
    parts = []
    for index, (chunk, targets) in enumerate(chunks):
        logits = at_least_float32(logits_of(chunk))
        if rules and inputs is not None and rows is not None and depths is not None:
            span = slice(index * size, (index + 1) * size)
            logits = rules.apply(logits, inputs[rows[span]], depths[span])
        parts.append(-F.cross_entropy(logits, targets, reduction="none"))
    log_p = torch.cat(parts)
    return log_p.new_zeros(tokens.shape).masked_scatter(is_token, log_p)


def sequence_log_probs(
    network: Network,
    encoded: Encoded | None,
    tokens: Tensor,
    eos: int,
    pad: int,
    rules: Rules | None = None,
    inputs: Ints | None = None,
) -> Tensor:
    """[B] for `tokens` [B, T], with a source in `encoded` for each row."""
    features = network.features(encoded, previous_tokens(tokens, eos, pad))
    return token_log_probs(network.logits, features, tokens, tokens != pad, rules, inputs).sum(1)
