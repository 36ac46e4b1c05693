"""What each sample weighs in the loss - sum_i w_i log p(y_i), by method.

`log_importance` is log p - log q^, and D is given as its log-odds. All are [m].
"""

import math

import torch.nn.functional as F
from torch import Tensor


def gcn(log_importance: Tensor, log_odds: Tensor) -> Tensor:
    """w / sum w, with w = p D / q^ (Lamprier et al., 2022)."""
    return (log_importance.double() + F.logsigmoid(log_odds.double())).softmax(0)


def discrete_gan(log_importance: Tensor, log_odds: Tensor) -> Tensor:
    """p D / q^ / m."""
    return (log_importance.double() + F.logsigmoid(log_odds.double())).exp() / len(log_odds)


def coldgan(log_importance: Tensor, log_odds: Tensor, clip: float) -> Tensor:
    """D min(p / q^, clip) / m."""
    return discrete_gan(log_importance.clamp_max(math.log(clip)), log_odds)


def maligan(log_odds: Tensor) -> Tensor:
    """r / sum r less its mean, with r = D / (1 - D)."""
    return log_odds.double().softmax(0) - 1 / len(log_odds)


def equal(log_odds: Tensor) -> Tensor:
    return log_odds.double().new_full(log_odds.shape, 1 / len(log_odds))


def effective_sample_size(weights: Tensor) -> Tensor:
    """0 if no row has weight."""
    shares = weights.abs() / weights.abs().max()
    return (shares.sum().square() / shares.square().sum()).nan_to_num()
