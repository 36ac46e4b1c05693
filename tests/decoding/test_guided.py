"""SMC, rejection, DAS, re-ranking and roll-outs, against enumeration."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
import torch
from scipy.special import expit
from support import tables
from support.tables import EOS, PAD, TableStepper, enumerate_distribution, next_probs, sequences

from fairseq_coopgan.decoding.das import DasSettings, das
from fairseq_coopgan.decoding.noise import keys_for
from fairseq_coopgan.decoding.proposals import Request, propose_smc
from fairseq_coopgan.decoding.rejection import accept_by_discriminator
from fairseq_coopgan.decoding.rerank import RerankSettings, rerank
from fairseq_coopgan.decoding.rollouts import prefix_values
from fairseq_coopgan.decoding.sharing import last_scores
from fairseq_coopgan.decoding.smc import SmcSettings, one_each, smc

LOGITS, ODDS, RULES = tables.generator_table(), tables.table(2, scale=2.5), tables.rules(inputs=2)


def p_of(source, prefix=(), rules=RULES):
    return enumerate_distribution(lambda y: next_probs(LOGITS, rules, source, y), prefix=prefix)


def d_of(source, text):
    return expit(ODDS(source, text).item())


def verdicts(inputs, tokens):
    return last_scores(TableStepper(ODDS), inputs, tokens, PAD)


def job(rows, source=0):
    return RULES, np.full(rows, source), keys_for(3, np.arange(rows))


def distance(tokens, target, weights=None):
    """The total variation between weighted rows and `target`, each normalised."""
    found = Counter()
    for text, weight in zip(
        sequences(tokens), np.ones(len(tokens)) if weights is None else weights, strict=True
    ):
        found[text] += weight
    totals = sum(found.values()), sum(target.values())
    return sum(abs(found[y] / totals[0] - target[y] / totals[1]) for y in target) / 2


P = p_of(0)
P_D = {y: p * d_of(0, y) for y, p in P.items()}
P_ODDS = {y: P_D[y] / (1 - d_of(0, y)) for y in P}


@pytest.mark.parametrize("particles", [1, 4, 32])
def test_weighted_particles_converge_to_p_d_and_estimate_its_sum(particles):
    errors = []
    for rows in (256, 256_000):
        steppers = TableStepper(LOGITS), TableStepper(ODDS)
        found = smc(*steppers, *job(rows // particles), SmcSettings(particles))
        errors.append(distance(found.tokens, P_D, np.exp(found.log_weights)))
        assert not steppers[0].live and not steppers[1].live
    assert errors[1] < 0.02 and errors[1] < errors[0] / 3
    assert np.exp(found.log_weights).mean() == pytest.approx(sum(P_D.values()), rel=0.02)
    np.testing.assert_allclose(
        np.exp(found.log_p[:99].sum(1)), [P[y] for y in sequences(found.tokens[:99])]
    )


@pytest.mark.parametrize("settings", [SmcSettings(4), SmcSettings(4, True, 0.5)])
def test_as_a_proposal_smc_is_weighted_for_p_d_of_each_source(settings):
    inputs = np.arange(2).repeat(200_000)
    request = Request(RULES, inputs, keys_for(1, np.arange(len(inputs))))
    found = propose_smc(TableStepper(LOGITS), TableStepper(ODDS), request, settings)
    weights = np.exp(found.log_p - found.log_q) * verdicts(inputs, found.tokens).sigmoid().numpy()
    assert (weights == 0).any()  # equal particles were merged
    for source in (0, 1):
        target, rows = {y: p * d_of(source, y) for y, p in p_of(source).items()}, inputs == source
        assert distance(found.tokens[rows], target, weights[rows]) < 0.03
        assert weights[rows].mean() == pytest.approx(sum(target.values()), rel=0.03)


@pytest.mark.parametrize(("uses_odds", "target"), [(False, P_D), (True, P_ODDS)])
def test_the_smc_search_approaches_its_target_with_more_particles(uses_odds, target):
    errors = []
    for particles in (1, 256):
        settings = SmcSettings(particles, uses_odds)
        found = smc(TableStepper(LOGITS), TableStepper(ODDS), *job(3000), settings)
        errors.append(distance(one_each(found, job(3000)[2]).tokens, target))
    assert errors[0] > 0.2 and errors[1] < errors[0] / 3


@pytest.mark.parametrize("scale", [1, 1e-9])
def test_rejection_samples_p_d_even_if_nothing_is_accepted(scale):
    def scaled(inputs, tokens):
        return (scale * verdicts(inputs, tokens).sigmoid()).logit()

    found = accept_by_discriminator(TableStepper(LOGITS), scaled, *job(10_000), 40)
    assert distance(found.tokens, P_D) < 0.035 < 0.2 < distance(found.tokens, P)
    np.testing.assert_allclose(np.exp(found.log_p.sum(1)), [P[y] for y in sequences(found.tokens)])


def jsd_choice(a, b, corrects_length):
    log_p = np.log([P[a], P[b]])
    if corrects_length:
        lengths = np.array([len(a), len(b)])
        log_p -= (lengths - lengths.mean()) * log_p.sum() / lengths.sum()
    p = np.exp(log_p)
    terms = 0.5 * np.log(0.5 / (0.5 + p)) + p * np.log(p / (0.5 + p))
    return float(terms[0] <= terms[1])


@pytest.mark.parametrize(
    ("settings", "keeps_first"),
    [
        (RerankSettings(2), lambda a, b: float(d_of(0, a) >= d_of(0, b))),
        (RerankSettings(2, "ebm"), lambda a, b: expit((ODDS(0, a) - ODDS(0, b)).item())),
        (RerankSettings(2, "jsd"), lambda a, b: jsd_choice(a, b, True)),
        (RerankSettings(2, "jsd", False), lambda a, b: jsd_choice(a, b, False)),
    ],
)
def test_reranking_two_candidates(settings, keeps_first):
    target = Counter()
    for a, b in itertools.product(P, P):
        target[a] += P[a] * P[b] * keeps_first(a, b)
        target[b] += P[a] * P[b] * (1 - keeps_first(a, b))
    found = rerank(TableStepper(LOGITS), verdicts, *job(40_000), settings)
    assert distance(found.tokens, target) < 0.015 < 0.1 < distance(found.tokens, P)


def plain_das(source, rules, settings):
    def score(entry):
        return entry[1] + settings.alpha * math.log(d_of(source, entry[0]))

    beams, done = [((), 0.0)], []
    while beams and len(done) < settings.beam:
        grown = [
            ((*y, token), log_p + math.log(p))
            for y, log_p in beams
            for token, p in next_probs(LOGITS, rules, source, y).items()
        ]
        likeliest = sorted(grown, key=lambda entry: -entry[1])[: settings.candidates]
        ranked = sorted(likeliest, key=score, reverse=True)
        done += [entry for entry in ranked[: settings.beam] if entry[0][-1] == EOS]
        beams = [entry for entry in ranked if entry[0][-1] != EOS][: settings.beam]
    scored = [
        (score(e) / len(e[0]) ** settings.length_penalty, e[0]) for e in done[: settings.beam]
    ]
    return sorted(scored, reverse=True)


@pytest.mark.parametrize(
    "settings",
    [DasSettings(1, 3), DasSettings(2, 2), DasSettings(3, 5, 2.5), DasSettings(5, 10, 1, 0)],
)
def test_das_equals_a_plain_search_of_each_input_alone(settings):
    rules, steppers = tables.rules(6, inputs=9), (TableStepper(LOGITS), TableStepper(ODDS))
    for source, texts in enumerate(das(*steppers, rules, np.arange(9), settings)):
        scores, expected = zip(*plain_das(source, rules, settings), strict=True)
        assert [tuple(text.tokens) for text in texts] == list(expected)
        assert [text.score for text in texts] == pytest.approx(scores)
    assert not steppers[0].live and not steppers[1].live


def test_das_with_room_for_everything_finds_the_best_text():
    steppers = TableStepper(LOGITS), TableStepper(ODDS)
    [texts] = das(*steppers, RULES, np.zeros(1, int), DasSettings(99, 99, 1, 0))
    assert [tuple(text.tokens) for text in texts] == sorted(P_D, key=P_D.get, reverse=True)


def test_roll_outs_estimate_the_mean_reward_of_each_prefix():
    texts, inputs = [(2, 3, 4, EOS), (4, EOS), (3, 3, EOS)], np.array([0, 1, 1])
    tokens = np.array([[*text, PAD, PAD][:4] for text in texts])
    generator, request = TableStepper(LOGITS), Request(RULES, inputs, keys_for(1, np.arange(3)))
    values = prefix_values(
        generator, request, tokens, lambda rows, y: verdicts(inputs[rows], y).sigmoid(), 4000
    )
    expected = [
        [sum(p * d_of(source, y) for y, p in p_of(source, text[:t]).items()) for t in range(5)]
        for source, text in zip(inputs.tolist(), texts, strict=True)
    ]
    np.testing.assert_allclose(values, expected, atol=0.02)
    assert not generator.live
    few = TableStepper(LOGITS)
    prefix_values(few, request, tokens, lambda rows, _: torch.zeros(len(rows)), 16)
    assert few.calls <= 2 * RULES.width  # one walk along the rows, and one batch of roll-outs


@pytest.mark.parametrize("search", ["smc", "das", "rerank", "rejection"])
def test_every_search_ends_when_eos_underflows(search):
    def logits(source, prefix):
        return LOGITS(source, prefix).float().index_fill(0, torch.tensor(EOS), -200)

    generator, (_, inputs, keys), rules = TableStepper(logits), job(4), tables.rules(5)
    if search == "smc":
        found = smc(generator, TableStepper(ODDS), rules, inputs, keys, SmcSettings())
    elif search == "das":
        found = das(generator, TableStepper(ODDS), rules, inputs, DasSettings(2, 3))[0][0]
    elif search == "rerank":
        found = rerank(generator, verdicts, rules, inputs, keys, RerankSettings())
    else:
        found = accept_by_discriminator(generator, verdicts, rules, inputs, keys, 9)
    assert (found.tokens[..., 5] == EOS).all() and np.isfinite(found.log_p).all()
