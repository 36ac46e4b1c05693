"""The report's comparisons, on made-up results."""

from types import SimpleNamespace

import pytest
from scipy import stats

from fairseq_coopgan.evaluation.point import Point
from fairseq_coopgan.metrics.significance import Comparison
from fairseq_coopgan.report.results import Result
from fairseq_coopgan.report.tables import build_table

LOG = SimpleNamespace(update_of=lambda name: None)
LAYOUT = {
    "title": "",
    "quoted": [],
    "scores": ["bleu4"],
    "axes": "bleu",
    "compared": [],
    "rows": [{"row": "mle", "label": "MLE"}, {"row": "ours", "label": "ours"}],
}


def result(seed, name, places, **more):
    points = [Point(name, 1, 9, up, 0, across, 0, 1, 0, 0, 0, 0) for across, up in places]
    return Result(str(seed), name, LOG, 0, 0, points[0]._asdict(), points=points, **more)


def cells(ours, **layout):
    curves = [result(seed, "mle", [(0.4, 0.3), (0.8, 0.5 + seed / 10)]) for seed in range(3)]
    run = SimpleNamespace(results=lambda row, *_: curves if row == "mle" else ours)
    return build_table(run, LAYOUT | layout).lines[1].cells


def test_each_seed_is_compared_with_its_own_curve():
    ours = [result(seed, "ours", [(0.6, up)]) for seed, up in enumerate((0.43, 0.49, 0.55))]
    low, high = stats.ttest_1samp([0.03, 0.04, 0.05], 0).confidence_interval()
    assert (
        cells(ours)["BLEU-4 less MLE's (95% interval)"].text
        == f"+0.040 ({low:+.3f} to {high:+.3f})"
    )


def test_there_is_no_difference_if_a_seed_is_off_its_curve():
    ours = [result(seed, "ours", [(across, 0.9)]) for seed, across in enumerate((0.6, 0.6, 0.9))]
    assert cells(ours)["BLEU-4 less MLE's (95% interval)"].value is None


def test_paired_gains_are_averaged_and_the_weakest_seed_gives_the_p():
    gains = [Comparison(9, gain, 0, 5, p, p)._asdict() for gain, p in ((1, 0.01), (3, 0.2))]
    ours = [result(seed, "ours", [(0.6, 0.5)], gain=gain) for seed, gain in enumerate(gains)]
    found = cells(ours, scores=["bleu_gain"], rows=LAYOUT["rows"][1:] * 2)
    assert found["BLEU gain (95% interval)"].value == pytest.approx(2)
    assert found["p: bootstrap, t-test"].value == 0.2
