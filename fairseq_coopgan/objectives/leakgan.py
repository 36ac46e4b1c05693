"""LeakGAN's rewards (Guo et al., 2018).

`leaked` [B, T + 1, F] holds D's features f_t after t tokens, and stays the same once a row has
ended. `goals` [B, T, F] holds the unit vectors g_t, and token t + 1 is drawn knowing g_t.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

STEEPNESS = 12


def ahead(series: Tensor, horizon: int) -> Tensor:
    """[B, T, ...]: entry t + horizon of `series` [B, T + 1, ...], or its last."""
    last = series.shape[1] - 1
    return series[:, (torch.arange(last, device=series.device) + horizon).clamp_max(last)]


def goal_alignment(leaked: Tensor, goals: Tensor, horizon: int) -> Tensor:
    """[B, T] cos(f_{t+c} - f_t, g_t), which the manager ascends."""
    return _cosines(ahead(leaked, horizon) - leaked[:, :-1], goals)


def intrinsic_rewards(leaked: Tensor, goals: Tensor, horizon: int) -> Tensor:
    """[B, T] for the token that gives f_t: the mean over i = 1..c of cos(f_t - f_{t-i}, g_{t-i}).

    Goals before the first count as 0.
    """
    rewards, length = goals.new_zeros(goals.shape[:2]), goals.shape[1]
    for i in range(1, min(horizon, length) + 1):
        rewards[:, i - 1 :] += _cosines(leaked[:, i:] - leaked[:, :-i], goals[:, : length + 1 - i])
    return rewards / horizon


def rescaled_by_rank(values: Tensor, is_token: Tensor) -> Tensor:
    """[m, T] sigmoid(12 (0.5 - rank / m)) within each column's tokens. The best has rank 1."""
    descending = (-values).masked_fill(~is_token, torch.inf).t().contiguous()
    ranks = 1 + torch.searchsorted(descending.sort().values, descending).t()
    return (STEEPNESS * (0.5 - ranks.double() / is_token.sum(0).clamp_min(1))).sigmoid() * is_token


def _cosines(moves: Tensor, goals: Tensor) -> Tensor:
    """0 where the features did not move."""
    return (F.normalize(moves, dim=-1, eps=1e-6) * goals).sum(-1)
