"""Every sampler's frequencies against its own q^, and q^ against enumeration (cases 14, 21)."""

import math
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import tables
from support.plain_search import PlainSearch
from support.tables import EOS, TableStepper, enumerate_distribution, next_probs, sequences

from fairseq_coopgan.decoding import proposals
from fairseq_coopgan.decoding.noise import keys_for, uniforms
from fairseq_coopgan.decoding.nucleus import Nucleus
from fairseq_coopgan.decoding.rounds import MctsSettings
from fairseq_coopgan.decoding.sampling import draw

LOGITS, ODDS, RULES, EPSILON = tables.generator_table(), tables.table(2), tables.rules(), 0.25
SEARCHES = {"mcts": MctsSettings(6, sample=True), "mcts_visits": MctsSettings(6)}
SAMPLERS = ["generator", "nucleus", *SEARCHES]


def propose(name, rows, logits=LOGITS, rules=RULES, top_p=0.7):
    request = proposals.Request(rules, np.zeros(rows, np.int64), keys_for(5, np.arange(rows)))
    if name == "generator":
        return proposals.propose_generator(TableStepper(logits), request)
    if name == "nucleus":
        return proposals.propose_nucleus(TableStepper(logits), request, Nucleus(top_p), EPSILON)
    networks = TableStepper(logits), TableStepper(ODDS)
    return proposals.propose_mcts(*networks, request, SEARCHES[name], EPSILON)


def p_step(prefix):
    return next_probs(LOGITS, RULES, 0, prefix)


def nucleus_step(prefix):
    kept = {}
    for token, p in sorted(p_step(prefix).items(), key=lambda item: -item[1]):
        if sum(kept.values()) < 0.7:
            kept[token] = p
    return {token: p / sum(kept.values()) for token, p in kept.items()}


def g_step(name):
    if name in SEARCHES:
        return lambda prefix: PlainSearch(LOGITS, ODDS, RULES, 0, SEARCHES[name]).shares_after(
            prefix
        )
    return nucleus_step if name == "nucleus" else p_step


@pytest.mark.parametrize("name", SAMPLERS)
def test_frequencies_match_the_reported_density(name):
    p, g = enumerate_distribution(p_step), enumerate_distribution(g_step(name))
    q = {y: EPSILON * p[y] + (1 - EPSILON) * g.get(y, 0) for y in p}
    assert sum(q.values()) == pytest.approx(1)

    proposal = propose(name, rows := 20_000)
    drawn = sequences(proposal.tokens)
    np.testing.assert_allclose(np.exp(proposal.log_q), [q[y] for y in drawn], rtol=1e-9)
    np.testing.assert_allclose(np.exp(proposal.log_p), [p[y] for y in drawn], rtol=1e-9)
    counts = Counter(drawn)
    for y, share in q.items():
        assert abs(counts[y] - rows * share) < 4 * math.sqrt(rows * share) + 2


@pytest.mark.parametrize("name", SAMPLERS)
def test_every_sampler_ends_when_eos_underflows(name):
    def logits(source, prefix):
        return LOGITS(source, prefix).float().index_fill(0, torch.tensor(EOS), -200)

    proposal = propose(name, 16, logits, tables.rules(max_length=5), top_p=0.9)
    assert (proposal.tokens[:, 5] == EOS).all() and not (proposal.tokens[:, :5] == EOS).any()
    assert np.isfinite(proposal.log_p - proposal.log_q).all()


@pytest.mark.parametrize("rows", [2, 8, 64])
def test_the_eps_branch_is_never_empty(rows):
    request = proposals.Request(RULES, np.zeros(rows, np.int64), keys_for(1, np.arange(rows)))
    assert request.eps_branch(0.1).sum() == {2: 1, 8: 1, 64: 6}[rows]
    assert not request.eps_branch(0).any()


@given(st.integers(1, 300), st.integers(0, 10**6), st.sampled_from([0.0, 1 - 2**-53, 0.37]))
def test_draw_inverts_the_cdf_and_skips_empty_entries(size, seed, uniform):
    rng = np.random.default_rng(seed)
    weights = rng.random(size) * (rng.random(size) < 0.3)
    weights[rng.integers(size)] = 0.5
    index = draw(torch.tensor(weights)[None], torch.tensor([uniform], dtype=torch.double)).item()
    cdf = np.r_[0, weights.cumsum()] / weights.sum()
    assert weights[index] > 0 and cdf[index] - 1e-9 <= uniform <= cdf[index + 1] + 1e-9


def test_top_k_and_top_p_both_limit_the_nucleus():
    probs = torch.tensor([[0.1, 0.4, 0.2, 0.3]])
    kept = [
        Nucleus(*limits).truncate(probs)[0].nonzero().flatten().tolist()
        for limits in [(0.75, 0), (0.75, 2), (0.1, 3), (1, 9)]
    ]
    assert kept == [[1, 2, 3], [1, 3], [1], [0, 1, 2, 3]]


def test_noise_is_uniform_and_independent_between_neighbours():
    noise = uniforms(keys_for(1, np.arange(20_000)), 2)
    assert np.histogram(noise, 10, (0, 1))[0] == pytest.approx(4000, rel=0.06)
    assert abs(np.corrcoef([noise[1:, 0], noise[:-1, 0], noise[1:, 1]]) - np.eye(3)).max() < 0.03
    assert keys_for(1, 2) != keys_for(2, 1)
