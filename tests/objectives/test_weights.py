import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fairseq_coopgan.objectives import weights

P, Q, D = torch.tensor([[0.1, 0.2, 0.05], [0.3, 0.1, 0.05], [0.9, 0.5, 0.2]], dtype=torch.double)
RATIO, ODDS = (P / Q).log(), D / (1 - D)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (weights.gcn(RATIO, D.logit()), P * D / Q / (P * D / Q).sum()),
        (weights.discrete_gan(RATIO, D.logit()), P * D / Q / 3),
        (weights.coldgan(RATIO, D.logit(), 1.5), D * D.new_tensor([1 / 3, 1.5, 1]) / 3),
        (weights.maligan(D.logit()), ODDS / ODDS.sum() - 1 / 3),
        (weights.equal(D), D.new_full([3], 1 / 3)),
    ],
)
def test_each_rule_is_its_formula(found, expected):
    torch.testing.assert_close(found, expected)


@given(st.lists(st.tuples(st.floats(-2000, 3), st.floats(-5000, 5000)), min_size=1, max_size=20))
def test_weights_stay_finite_even_when_d_is_sure_that_all_is_fake(rows):
    log_importance, log_odds = torch.tensor(rows).t()
    gcn, unnormalised = (f(log_importance, log_odds) for f in (weights.gcn, weights.discrete_gan))
    assert gcn.sum().item() == pytest.approx(1)
    assert weights.maligan(log_odds).sum().item() == pytest.approx(0, abs=1e-9)
    assert 1 - 1e-9 <= weights.effective_sample_size(gcn) <= len(rows) + 1e-9
    assert 0 <= weights.effective_sample_size(unnormalised) <= len(rows) + 1e-9
