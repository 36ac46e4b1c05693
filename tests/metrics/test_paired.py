import random

import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer
from scipy import stats

from fairseq_coopgan.data import grammar
from fairseq_coopgan.metrics.paired import PairedScorer
from fairseq_coopgan.metrics.significance import compare

REFERENCES = grammar.sentences(60)
TEXT = st.lists(st.sampled_from(["a ", "b ", "ab", ". ", "🙂"]), max_size=12).map("".join)


def damaged(rate, seed):
    rng = random.Random(seed)
    return [" ".join(w for w in line.split() if rng.random() > rate) for line in REFERENCES]


def test_scores_equal_the_libraries_with_a_varying_number_of_references():
    outputs, second = damaged(0.3, 1), [text * (i % 2) for i, text in enumerate(damaged(0.2, 2))]
    scores = PairedScorer([REFERENCES, second]).scores(outputs)
    both = [REFERENCES, [text or None for text in second]]
    assert scores["bleu"] == pytest.approx(sacrebleu.corpus_bleu(outputs, both, force=True).score)
    assert scores["chrf"] == pytest.approx(sacrebleu.corpus_chrf(outputs, both).score)
    scorer = RougeScorer(["rouge1", "rouge2", "rougeL"], use_stemmer=True)
    lines = [
        scorer.score_multi([a, b], out)
        for a, b, out in zip(REFERENCES, second, outputs, strict=True)
    ]
    for kind in lines[0]:
        assert scores[kind] == pytest.approx(100 * sum(line[kind].fmeasure for line in lines) / 60)


@given(st.lists(st.tuples(TEXT, TEXT.filter(str.strip)), min_size=1, max_size=5))
def test_chrf_and_lsum_equal_the_libraries_on_any_text(pairs):
    outputs, references = map(list, zip(*pairs, strict=True))
    scores = PairedScorer([references]).scores(outputs)
    assert scores["chrf"] == pytest.approx(sacrebleu.corpus_chrf(outputs, [references]).score)
    split = [[text.replace(". ", ".\n") for text in pair] for pair in pairs]
    lines = [RougeScorer(["rougeLsum"], True).score(b, a)["rougeLsum"].fmeasure for a, b in split]
    assert scores["rougeLsum"] == pytest.approx(100 * sum(lines) / len(lines))


@pytest.mark.parametrize(
    ("text", "other"),
    [
        ("Кошка спит на тёплом окне.", "Собака лает под забором"),
        ("猫在温暖的窗台上睡觉。", "狗叫得很大声"),
        ("แมวนอนอยู่บนหน้าต่าง", "ฝึกซ้ำ"),
        ("बिल्ली खिड़की पर सोती है", "कुत्ता बाहर भौंकता"),
    ],
)
def test_other_scripts_score_100_against_themselves_only(text, other):
    scorer = PairedScorer([[text]])
    assert list(scorer.scores([text]).values()) == pytest.approx([100] * 6)
    assert scorer.scores([other])["rouge1"] == 0


def test_rouge_l_and_lsum_differ_on_swapped_sentences():
    scores = PairedScorer([["The cat sat down. A dog ran off."]]).scores(
        ["A dog ran off. The cat sat down."]
    )
    assert (scores["rougeL"], scores["rougeLsum"]) == (50, 100)


def test_significance_tells_a_lead_from_noise():
    scorer = PairedScorer([REFERENCES])
    good, twin, bad = (scorer.statistics(damaged(*how)) for how in ((0.1, 1), (0.1, 3), (0.4, 2)))
    lead = compare(good["bleu"], bad["bleu"])
    assert 0 < lead.low < lead.difference < lead.high and max(lead.p_bootstrap, lead.p_ttest) < 0.01
    assert compare(good["bleu"], good["bleu"])[1:] == (0, 0, 0, 1, 1)
    noise = compare(good["rougeL"], twin["rougeL"])
    expected = stats.ttest_rel(good["rougeL"].lines[:, 0], twin["rougeL"].lines[:, 0]).pvalue
    assert noise.p_ttest == pytest.approx(expected)
    assert noise.p_bootstrap == pytest.approx(expected, abs=0.06)
