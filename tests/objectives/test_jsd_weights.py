import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fairseq_coopgan.objectives import jsd

P = torch.tensor([0.02, 0.3, 0.001, 0.1], dtype=torch.double)
RULES = [jsd.softmax_weights, jsd.raw_weights, jsd.minmax_weights]


def test_weights_equal_their_definitions():
    u, scaled = P / P.sum(), (P - P.min()) / (P.max() - P.min())
    torch.testing.assert_close(jsd.softmax_weights(P.log(), 16), u * torch.log(1 + 1 / (16 * u)))
    torch.testing.assert_close(jsd.raw_weights(P.log(), 16), u * torch.log(1 + 1 / (16 * P)))
    expected = (scaled * torch.log(1 + 1 / (16 * scaled))).nan_to_num()
    torch.testing.assert_close(jsd.minmax_weights(P.log(), 16), expected)


@pytest.mark.parametrize("rule", RULES)
@given(st.lists(st.floats(-5000, 0), min_size=1, max_size=20))
def test_weights_are_finite_and_favour_the_likeliest(rule, log_p):
    weights = rule(torch.tensor(log_p), 128)
    assert weights.isfinite().all() and (weights >= 0).all() and weights.max() > 0
    if rule is not jsd.raw_weights:
        assert weights[torch.tensor(log_p).argmax()] == pytest.approx(weights.max())


def test_gap_is_finite_where_p_underflows():
    terms = jsd.log_gap_terms(torch.tensor([-1000.0]), torch.tensor([1]), 1)
    assert terms.item() == pytest.approx(-1000 + math.log(1001 / 2))


def test_length_correction_removes_only_the_effect_of_length():
    lengths = torch.tensor([2, 4, 9])
    torch.testing.assert_close(
        jsd.at_mean_length(-3.0 * lengths, lengths), torch.full([3], -15.0).double()
    )
    torch.testing.assert_close(jsd.at_mean_length(P.log(), torch.full([4], 7)), P.log())
