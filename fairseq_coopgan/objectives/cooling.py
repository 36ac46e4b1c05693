"""Sequence cooling: q descends E_q[T log q(y) - log p(y)], whose minimum is q ~ p^(1/T).

The sum over y splits into a cost for each prefix. Its expectation over the next token is exact;
only what a token does to later costs is estimated from samples.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

LENGTH_PULL, CAP_PULL, FLOOR_PULL = 2.0, 4.0, 2.0


class Extra(NamedTuple):
    """Further costs of some tokens. Each is [M], and those of one place and token add up."""

    places: Tensor
    tokens: Tensor
    costs: Tensor


class Steps(NamedTuple):
    """Each is [N], for a sampled token."""

    costs: Tensor  # over the tokens a that could have come: sum q(a) (T log q(a) - log p(a) + ...)
    log_q: Tensor
    log_p: Tensor


def steps(
    logits: Tensor,
    anchor_logits: Tensor,
    tokens: Tensor,
    temperature: float,
    floor: float = 0,
    extra: Extra | None = None,
) -> Steps:
    """Both logits are [N, V], with -inf in the same places. Below `floor`, log p falls faster."""
    q, frozen = logits.softmax(1), logits.detach()
    log_q = q.gather(1, tokens[:, None])[:, 0].log()
    gains = anchor_logits.log_softmax(1)
    log_p = gains.gather(1, tokens[:, None])[:, 0]
    if floor:
        gains.add_((gains - math.log(floor)).clamp_max_(0), alpha=FLOOR_PULL)
    # The gradient through `log q` in the cost is T sum(grad q) = 0.
    gains.sub_(frozen, alpha=temperature).nan_to_num_(0)
    if extra:
        gains.index_put_((extra.places, extra.tokens), -extra.costs.to(gains), accumulate=True)
    log_normaliser = frozen.gather(1, tokens[:, None])[:, 0] - log_q.detach()
    return Steps(-(q * gains).sum(1) - temperature * log_normaliser, log_q, log_p)


def crowding(log_q: Tensor, log_p: Tensor, cap: float) -> Tensor:
    """[B] what whole texts pay for being likelier than `cap`, and than the anchor finds them."""
    return CAP_PULL * (log_q - log_p.clamp_min(math.log(cap))).clamp_min(0)


def looping(repeats: Tensor, real_repeats: Tensor) -> Tensor:
    """[B] how far texts repeat their own phrases more than real ones do.

    A line of dashes, or a stock phrase said twice, is the cheapest way to fill a text.
    """
    allowed = 2 * real_repeats.double().quantile(0.9, interpolation="lower")
    return (repeats - allowed).clamp_min(0)


def token_price(costs: Tensor, lengths: Tensor, real_lengths: Tensor) -> Tensor:
    """What each token adds to the cost, so that texts keep the mean length of real ones.

    Every token has a cost, so p^(1/T) alone would favour the shortest texts. `costs` is [B, T].
    """
    lengths, real_lengths = lengths.double(), real_lengths.double()
    excess = lengths.mean() - real_lengths.mean()
    spread = (lengths.var(correction=0) + real_lengths.var(correction=0)) / 2 + excess**2 + 1
    return LENGTH_PULL * excess / spread - costs.sum() / lengths.sum()


def consequences(costs: Tensor, final_costs: Tensor, is_token: Tensor, discount: float) -> Tensor:
    """[B, T]: what is paid after each token, less the mean of the rows that reach its place.

    `costs` and `is_token` are [B, T]. `final_costs` [B] are not discounted.
    """
    places = torch.arange(costs.shape[1], dtype=costs.dtype)
    weights = (discount ** (places[:, None] - places - 1)).tril(-1)
    later = ((costs * is_token) @ weights + final_costs[:, None]) * is_token
    return torch.where(is_token, later - later.sum(0) / is_token.sum(0), 0)
