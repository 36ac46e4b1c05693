import math

import pytest
import torch

from fairseq_coopgan.objectives import discrimination


def test_discriminator_loss_sums_over_prefixes():
    d = torch.tensor([[0.8, 0.6], [0.3, 0.9]])
    is_token = torch.tensor([[True, True], [True, False]])
    loss = discrimination.discriminator_loss(d.logit(), torch.tensor([True, False]), is_token)
    assert loss.item() == pytest.approx(-math.log(0.8 * 0.6 * 0.7))


def test_an_undecided_discriminator_is_half_right():
    log_odds, is_real = torch.tensor([2.0, -1.0, -3.0, 0.0]), torch.tensor([1, 1, 0, 1]).bool()
    assert discrimination.correct_verdicts(log_odds, is_real) == 2.5


def test_confidence_is_the_mean_probability_of_the_verdict():
    log_odds = torch.tensor([0.9, 0.3]).logit()
    assert discrimination.confidence(log_odds).item() == pytest.approx((0.9 + 0.7) / 2)


def test_rank_scores_are_a_softmax_of_cosines_averaged_over_references():
    real, fake = torch.tensor([[2.0, 0.0]]), torch.tensor([[0.0, 5.0]])
    references = torch.tensor([[1.0, 0.0], [3.0, 4.0]])  # cosines: 1 and 0; 0.6 and 0.8
    e = math.exp
    score = (e(2) / (e(2) + 1) + e(1.2) / (e(1.2) + e(1.6))) / 2
    assert discrimination.rank_scores(real, fake, references, 2).item() == pytest.approx(score)
    loss = discrimination.ranking_loss(real, fake, references, 2)
    assert loss.item() == pytest.approx(math.log(1 - score) - math.log(score))
