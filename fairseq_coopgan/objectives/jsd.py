"""The empirical Jensen-Shannon divergence (Li et al., 2019).

With p~ the empirical distribution, p the generator, and sums over the distinct sequences:

    V = sum p~ log(p~ / (p~ + p)) + p log(p / (p~ + p))          JSD = log 2 + V / 2
    grad V = - sum p log(1 + p~ / p) grad log p

Each `*_weights` function gives w for the loss - sum_i w_i log p(y_i). Arguments are [m].
"""

import math

import torch
from torch import Tensor


def _log_term(log_a: Tensor, log_b: Tensor | float) -> Tensor:
    """log(a log(1 + b / a)), finite where b / a under- or overflows."""
    log_ratio = log_b - log_a
    return log_a + torch.where(log_ratio < -30, log_ratio, _log1p_exp(log_ratio).log())


def _log1p_exp(x: Tensor) -> Tensor:
    return torch.logaddexp(x, torch.zeros_like(x))


def softmax_weights(log_p: Tensor, n: int) -> Tensor:
    """u log(1 + 1 / (N u)), with u the softmax of log p over the batch."""
    return _log_term(log_p.double().log_softmax(0), -math.log(n)).exp()


def raw_weights(log_p: Tensor, n: int) -> Tensor:
    """u log(1 + 1 / (N p)): the same u, and the logarithm left unnormalised."""
    return log_p.double().softmax(0) * _log1p_exp(-math.log(n) - log_p.double())


def minmax_weights(log_p: Tensor, n: int) -> Tensor:
    """As `softmax_weights`, with u = p scaled to [0, 1]. Rows that are all equal get u = 1."""
    p = (log_p.double() - log_p.max()).exp()
    u = (p - p.min()) / (1 - p.min()) if p.min() < 1 else p
    return torch.where(u > 0, _log_term(u.log(), -math.log(n)).exp(), 0)


def exact_weights(log_p: Tensor, counts: Tensor, corpus_size: int) -> Tensor:
    """The gradient of V itself, when summed over the corpus, where a row occurs `counts` times."""
    return _log_term(log_p.double(), (counts.double() / corpus_size).log()).exp() / counts


def log_gap_terms(log_p: Tensor, counts: Tensor, corpus_size: int) -> Tensor:
    """Terms whose log-sum-exp over the corpus is log(log 2 - JSD), which is log(-V / 2)."""
    log_p, log_data = log_p.double(), (counts.double() / corpus_size).log()
    both = torch.logaddexp(_log_term(log_data, log_p), _log_term(log_p, log_data))
    return both - (2 * counts.double()).log()


def at_mean_length(log_p: Tensor, lengths: Tensor) -> Tensor:
    """log p, less what a row's length alone explains. Rows of one length are left as they are."""
    log_p, lengths = log_p.double(), lengths.double()
    rate = log_p.sum(-1, keepdim=True) / lengths.sum(-1, keepdim=True)
    return log_p - (lengths - lengths.mean(-1, keepdim=True)) * rate
