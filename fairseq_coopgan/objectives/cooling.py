"""Sequence cooling: q descends E_q[T log q(y) - log p(y)], whose minimum is q ~ p^(1/T).

The sum over y splits into a cost for each prefix. Its expectation over the next token is exact;
only what a token does to later costs is estimated from samples.
"""

from typing import NamedTuple

import torch
from torch import Tensor

LENGTH_PULL = 2.0


class Steps(NamedTuple):
    """Each is [N], for a sampled token."""

    costs: Tensor  # sum over the tokens a that could have come of q(a) (T log q(a) - log p(a))
    log_q: Tensor


def steps(logits: Tensor, anchor_logits: Tensor, tokens: Tensor, temperature: float) -> Steps:
    """Both logits are [N, V], with -inf in the same places."""
    q, frozen = logits.softmax(1), logits.detach()
    log_q = q.gather(1, tokens[:, None])[:, 0].log()
    # The gradient through `log q` in the cost is T sum(grad q) = 0.
    gaps = anchor_logits.log_softmax(1).sub_(frozen, alpha=temperature).nan_to_num_(0)
    log_normaliser = frozen.gather(1, tokens[:, None])[:, 0] - log_q.detach()
    return Steps(-(q * gaps).sum(1) - temperature * log_normaliser, log_q)


def token_price(costs: Tensor, lengths: Tensor, real_lengths: Tensor) -> Tensor:
    """What each token adds to the cost, so that texts keep the mean length of real ones.

    Every token has a cost, so p^(1/T) alone would favour the shortest texts. `costs` is [B, T].
    """
    lengths, real_lengths = lengths.double(), real_lengths.double()
    excess = lengths.mean() - real_lengths.mean()
    spread = (lengths.var(correction=0) + real_lengths.var(correction=0)) / 2 + excess**2 + 1
    return LENGTH_PULL * excess / spread - costs.sum() / lengths.sum()


def consequences(costs: Tensor, final_costs: Tensor, is_token: Tensor) -> Tensor:
    """[B, T]: all that is paid after each token, less the mean of the rows that reach its place.

    `costs` and `is_token` are [B, T]; `final_costs` is [B].
    """
    costs = costs * is_token
    later = (costs.sum(1, keepdim=True) - costs.cumsum(1) + final_costs[:, None]) * is_token
    return torch.where(is_token, later - later.sum(0) / is_token.sum(0), 0)
