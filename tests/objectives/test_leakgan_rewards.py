"""Against the formulas, written as loops."""

import math

import pytest
import torch
import torch.nn.functional as F

from fairseq_coopgan.objectives import leakgan

RNG = torch.Generator().manual_seed(0)
LEAKED = torch.randn(1, 7, 5, generator=RNG)
GOALS = F.normalize(torch.randn(1, 6, 5, generator=RNG), dim=2)


def cos(later, earlier):
    return F.cosine_similarity(LEAKED[0, later] - LEAKED[0, earlier], GOALS[0, earlier], 0).item()


def test_a_goal_is_compared_with_the_move_over_its_horizon():
    expected = [cos(min(t + 4, 6), t) for t in range(6)]
    assert leakgan.goal_alignment(LEAKED, GOALS, 4)[0].tolist() == pytest.approx(expected, abs=1e-6)


def test_a_token_is_rewarded_for_following_the_last_goals():
    expected = [sum(cos(t, t - i) for i in range(1, min(t, 4) + 1)) / 4 for t in range(1, 7)]
    found = leakgan.intrinsic_rewards(LEAKED, GOALS, 4)[0].tolist()
    assert found == pytest.approx(expected, abs=1e-6)


def test_rewards_are_rescaled_by_rank_among_the_rows_still_going():
    values = torch.tensor([[0.2, 0.9], [0.7, 0.1], [0.5, 0.3]])
    is_token = torch.tensor([[1, 0], [1, 1], [1, 1]]).bool()

    def at(rank, rows):
        return 1 / (1 + math.exp(-12 * (0.5 - rank / rows)))

    expected = [at(3, 3), 0, at(1, 3), at(2, 2), at(2, 3), at(1, 2)]
    assert leakgan.rescaled_by_rank(values, is_token).flatten().tolist() == pytest.approx(expected)
