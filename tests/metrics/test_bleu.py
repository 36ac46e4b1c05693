import lzma

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu

from fairseq_coopgan import UserError
from fairseq_coopgan.metrics.bleu import match_each_other, match_references
from fairseq_coopgan.metrics.unpaired import score_unpaired

TEXTS = st.lists(st.lists(st.sampled_from("abc"), max_size=9), min_size=2, max_size=7)


def nltk(references, sample, order, smooth=False):
    method = SmoothingFunction().method1 if smooth else None
    return sentence_bleu(references, sample, [1 / order] * order, method)


@given(TEXTS, TEXTS, st.integers(2, 5), st.booleans())
def test_bleu_equals_nltk(samples, references, order, smooth):
    expected = [nltk(references, sample, order, smooth) for sample in samples]
    found = match_references(samples, references).bleu(order, smooth)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


@given(TEXTS, st.integers(2, 5), st.booleans())
def test_self_bleu_equals_nltk(samples, order, smooth):
    expected = [
        nltk(samples[:i] + samples[i + 1 :], s, order, smooth) for i, s in enumerate(samples)
    ]
    np.testing.assert_allclose(
        match_each_other(samples).bleu(order, smooth), expected, rtol=0, atol=1e-9
    )


def test_self_bleu_of_disjoint_equal_and_single_sentences():
    assert match_each_other(["abcde", "fghij"]).bleu(4).tolist() == [0, 0]
    assert match_each_other(["abcde", "abcde"]).bleu(5).tolist() == [1, 1]
    with pytest.raises(UserError, match="at least two"):
        match_each_other(["abcde"])


def test_distinct_and_copied_shares():
    scores = score_unpaired(["ab", "ab", "cd", "ef"], ["ab"], training=["ab", "gh"])
    assert (scores["distinct"], scores["copied"]) == (0.75, 0.5)


def test_nothing_is_subsampled_from_5000_against_10000(corpora):
    def read(name):
        text = lzma.decompress((corpora / "emnlp2017_news" / name).read_bytes()).decode()
        return [line.split() for line in text.splitlines()]

    samples, references = read("valid.txt.xz")[:5000], read("test.txt.xz")
    found = match_references(samples, references).bleu(4)
    assert len(found) == 5000
    for row in (0, int(found.argmin()), 4999):
        assert found[row] == pytest.approx(nltk(references, samples[row], 4), abs=1e-9)
