"""What discriminators learn from. D is given as its log-odds."""

import torch
import torch.nn.functional as F
from torch import Tensor


def discriminator_loss(log_odds: Tensor, is_real: Tensor, is_token: Tensor) -> Tensor:
    """- sum over prefixes of log D (real rows) or log(1 - D) (generated rows).

    `log_odds` and `is_token` are [B, T]; `is_real` is [B].
    """
    return -F.logsigmoid(torch.where(is_real[:, None], log_odds, -log_odds))[is_token].sum()


def correct_verdicts(log_odds: Tensor, is_real: Tensor) -> Tensor:
    """How many of [B] whole texts D gets right. D = 1/2 counts as half."""
    return ((torch.where(is_real, log_odds, -log_odds).sign() + 1) / 2).sum()


def confidence(log_odds: Tensor) -> Tensor:
    """The accuracy that D expects of itself on [B] whole texts. If calibrated, it has that."""
    return log_odds.abs().sigmoid().mean()


def rank_scores(features: Tensor, rivals: Tensor, references: Tensor, gamma: float) -> Tensor:
    """RankGAN's score [B] of each text, in a comparison set with its rival (Lin et al., 2017).

    That is the mean over `references` [U, W] of the softmax of gamma cos(feature, reference).
    `features` and `rivals` are [B, W].
    """
    margins = F.normalize(features, dim=1) - F.normalize(rivals, dim=1)
    return (gamma * margins @ F.normalize(references, dim=1).t()).sigmoid().mean(1)


def ranking_loss(real: Tensor, generated: Tensor, references: Tensor, gamma: float) -> Tensor:
    """- sum of the log score of real text, less that of generated text."""
    log_real = rank_scores(real, generated, references, gamma).log()
    return (rank_scores(generated, real, references, gamma).log() - log_real).sum()
