import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fairseq_coopgan.objectives import cooperative


def test_weight_is_p_d_over_q_normalised():
    p, q, d = torch.tensor(
        [[0.1, 0.2, 0.05], [0.3, 0.1, 0.05], [0.9, 0.5, 0.2]], dtype=torch.double
    )
    weights = cooperative.gcn_weights(p.log() - q.log(), d.logit())
    torch.testing.assert_close(weights, p * d / q / (p * d / q).sum())


@given(st.lists(st.tuples(st.floats(-2000, 3), st.floats(-5000, 5000)), min_size=1, max_size=20))
def test_weights_sum_to_one_even_when_d_is_sure_that_all_is_fake(rows):
    weights = cooperative.gcn_weights(*torch.tensor(rows).t())
    assert weights.sum().item() == pytest.approx(1)
    assert 1 - 1e-9 <= cooperative.effective_sample_size(weights) <= len(rows) + 1e-9


def test_discriminator_loss_sums_over_prefixes():
    d = torch.tensor([[0.8, 0.6], [0.3, 0.9]])
    is_token = torch.tensor([[True, True], [True, False]])
    loss = cooperative.discriminator_loss(d.logit(), torch.tensor([True, False]), is_token)
    assert loss.item() == pytest.approx(-math.log(0.8 * 0.6 * 0.7))


def test_an_undecided_discriminator_is_half_right():
    log_odds, is_real = (
        torch.tensor([2.0, -1.0, -3.0, 0.0]),
        torch.tensor([True, True, False, True]),
    )
    assert cooperative.correct_verdicts(log_odds, is_real) == 2.5
