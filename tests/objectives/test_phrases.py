"""The hashed counts, against counters of tuples."""

import math
from collections import Counter

import numpy as np
import pytest

from fairseq_coopgan.objectives import phrases
from fairseq_coopgan.objectives.consensus import agreement

PAD, EOS = 1, 2


def random_rows(seed, count):
    rng = np.random.default_rng(seed)
    return [tuple(rng.integers(3, 7, rng.integers(9)).tolist()) for _ in range(count)]


def flat(rows):
    return np.array([token for row in rows for token in (*row, EOS)])


def grams(row, shortest):
    return Counter(row[i : i + n] for n in range(shortest, 5) for i in range(len(row) - n + 1))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["credit", "wear"])
def test_each_possible_token_costs_the_mean_of_the_phrases_that_it_ends(seed, kind):
    counted, rows = random_rows(seed, 60), random_rows(seed + 9, 10)
    counts, text = sum((grams(row, 2) for row in counted), Counter()), flat(counted)
    table = phrases.credit(text, EOS, 50) if kind == "credit" else phrases.wear(text, EOS)

    def cost(count):
        if kind == "credit":
            return -(1 - math.exp(-max(0, count - 1) * 50 / len(text)))
        return [0, phrases.LONE_WEAR, phrases.WEAR][min(count, 2)]

    prefixes = [row[:end] for row in rows for end in range(len(row) + 1)]
    expected = [
        [
            sum(cost(counts[(*p[-n:], token)]) for n in (1, 2, 3) if n <= len(p))
            for token in range(7)
        ]
        for p in prefixes
    ]
    found = np.zeros((len(prefixes), 7))
    places, tokens, costs = table.after(phrases.contexts_of(flat(rows), EOS))
    np.add.at(found, (places, tokens), costs)
    assert found.any() and found == pytest.approx(np.array(expected) / 3)


def test_a_text_without_phrases_costs_nothing():
    text = flat([(3,), (4,)])
    assert not len(phrases.credit(text, EOS, 9).after(phrases.contexts_of(text, EOS))[0])


@pytest.mark.parametrize("seed", range(3))
def test_agreement_counts_clipped_matches_within_an_input(seed):
    rows = random_rows(seed, 15)
    tokens = np.array([[*row, EOS] + [PAD] * (8 - len(row)) for row in rows])
    expected = [
        sum((grams(row, 1) & grams(group[j], 1)).total() for j in range(5) if j != i)
        / (len(row) + 4 * sum(map(len, group)) / 5)
        for group in (rows[:5], rows[5:10], rows[10:])
        for i, row in enumerate(group)
    ]
    assert agreement(tokens, 5, EOS, PAD).flatten() == pytest.approx(expected)


def test_repeats_are_counted_within_each_row():
    rows = [(3,) * 8, (3, 4) * 3, (), (3, 4, 3, 4), (5, 3, 3, 3, 3)]
    tokens = np.array([[*row, EOS] + [PAD] * (8 - len(row)) for row in rows])
    assert phrases.repeats(tokens, EOS, PAD).tolist() == [4, 1, 0, 0, 0]
