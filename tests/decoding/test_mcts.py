import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import tables
from support.plain_search import PlainSearch
from support.tables import EOS, TableStepper, sequences

from fairseq_coopgan.decoding.mcts import mcts
from fairseq_coopgan.decoding.noise import keys_for, uniforms
from fairseq_coopgan.decoding.rounds import MctsSettings
from fairseq_coopgan.decoding.stepper import ConstantDiscriminator

SETTINGS = st.builds(
    MctsSettings,
    rounds=st.integers(1, 30),
    c_puct=st.sampled_from([0.2, 1.0, 3.0]),
    top_k=st.integers(1, 6),
    top_p=st.sampled_from([1.0, 0.8]),
    mean_backup=st.booleans(),
    sample=st.booleans(),
    early_stop=st.booleans(),
)


def search(logits, odds, rules, inputs, settings, call_rows=1):
    noise = uniforms(keys_for(7, np.arange(len(inputs))), rules.width)
    networks = TableStepper(logits), TableStepper(odds)
    return (
        mcts(*networks, rules, np.array(inputs), noise, settings, None, call_rows),
        noise,
        networks,
    )


@given(
    SETTINGS,
    st.lists(st.integers(0, 2), min_size=1, max_size=9),
    st.integers(0, 99),
    st.sampled_from([1, 16, 1000]),
)
def test_equals_the_plain_search_whatever_else_is_in_the_batch(settings, inputs, seed, call_rows):
    logits, odds, rules = tables.generator_table(seed), tables.table(seed + 100), tables.rules(6, 3)
    decoded, noise, networks = search(logits, odds, rules, inputs, settings, call_rows)
    for row, tokens in enumerate(sequences(decoded.tokens)):
        expected, log_g = PlainSearch(logits, odds, rules, inputs[row], settings).run(noise[row])
        assert tokens == expected
        assert decoded.log_g[row] == pytest.approx(log_g)
    assert not any(network.live for network in networks)


def test_ties_go_to_the_lowest_id():
    flat, rules = lambda *_: torch.zeros(tables.SYMBOLS), tables.rules(3, min_length=3)
    decoded, *_ = search(flat, lambda *_: torch.tensor(0.0), rules, [0], MctsSettings(rounds=3))
    assert sequences(decoded.tokens) == [(2, 2, 2, EOS)]


def test_rows_that_end_far_apart_have_nothing_after_eos():
    def logits(source, prefix):
        return torch.tensor([0, 50.0 if len(prefix) == (1, 8)[source] else -50, 1, 2, 3])

    decoded, *_ = search(logits, tables.table(1), tables.rules(12, 2), [0, 1], MctsSettings())
    assert [(len(row), row.index(EOS)) for row in sequences(decoded.tokens)] == [(2, 1), (9, 8)]


def test_the_discriminator_steers():
    def likes_threes(source, prefix):
        return torch.tensor(sum(2.0 if token in (3, EOS) else -9 for token in prefix))

    logits, rules = lambda *_: torch.tensor([0, -9, 0.3, 0, 0.2]), tables.rules(2)
    decoded, *_ = search(logits, likes_threes, rules, [0], MctsSettings(c_puct=1.0))
    assert sequences(decoded.tokens) == [(3, 3, EOS)]


def test_a_constant_discriminator_gives_visits_in_proportion_to_p_squared():
    logits, rules = lambda *_: torch.tensor([1, 1, 0.5, 0.3, 0.2]).log(), tables.rules(1)
    settings, noise = MctsSettings(rounds=2000, sample=True), np.full((1, 2), 0.01)
    decoded = mcts(
        TableStepper(logits), ConstantDiscriminator(), rules, np.array([0]), noise, settings
    )
    assert np.exp(decoded.log_g[0]) == pytest.approx(0.25 / 0.38, abs=0.01)


def test_rows_with_one_input_share_model_calls():
    arguments = tables.generator_table(), tables.table(2), tables.rules(5)
    alone, many = (search(*arguments, [0] * n, MctsSettings())[2][1].evaluated for n in (1, 40))
    assert many == alone


def test_guessing_makes_calls_fewer_and_wider():
    arguments = tables.generator_table(), tables.table(2), tables.rules(20, min_length=20), [0]
    plain, guessing = (search(*arguments, MctsSettings(), rows)[2][1] for rows in (1, 64))
    assert guessing.calls < plain.calls / 2 and guessing.evaluated < 2 * plain.evaluated


def test_discarded_branches_are_released_as_the_search_goes():
    rules = tables.rules(150, min_length=150)
    _, _, (_, discriminator) = search(
        tables.generator_table(), tables.table(2), rules, [0], MctsSettings()
    )
    assert discriminator.most_live < discriminator.evaluated / 3
