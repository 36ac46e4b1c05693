"""Generative Cooperative Networks (Lamprier et al., 2022). D is given as its log-odds."""

import torch
import torch.nn.functional as F
from torch import Tensor


def gcn_weights(log_importance: Tensor, log_odds: Tensor) -> Tensor:
    """w / sum w, with w = p D / q^. `log_importance` is log p - log q^. All are [m]."""
    return (log_importance.double() + F.logsigmoid(log_odds.double())).softmax(0)


def effective_sample_size(weights: Tensor) -> Tensor:
    return weights.sum().square() / weights.square().sum()


def discriminator_loss(log_odds: Tensor, is_real: Tensor, is_token: Tensor) -> Tensor:
    """- sum over prefixes of log D (real rows) or log(1 - D) (generated rows).

    `log_odds` and `is_token` are [B, T]; `is_real` is [B].
    """
    return -F.logsigmoid(torch.where(is_real[:, None], log_odds, -log_odds))[is_token].sum()


def correct_verdicts(log_odds: Tensor, is_real: Tensor) -> Tensor:
    """How many of [B] whole texts D gets right. D = 1/2 counts as half."""
    return ((torch.where(is_real, log_odds, -log_odds).sign() + 1) / 2).sum()
