"""The criterion against the definition, on a vocabulary of two words."""

import math
from collections import Counter

import pytest
import torch
from fairseq.logging import metrics
from support.building import LSTM, build, gradient
from support.commands import write
from torch.nn.functional import cross_entropy

from fairseq_coopgan.cli.main import main
from fairseq_coopgan.objectives import jsd

TARGETS = ["a", "a", "a b", "b", "b b a", "a", "a b", "b a"]
SOURCES = ["x", "y", "x", "x", "y", "x", "x", "y x"]


@pytest.fixture(params=[False, True], ids=["plain", "source"])
def folder(request, tmp_path):
    files = [str(write(tmp_path / "y", TARGETS))]
    files = [str(write(tmp_path / "x", SOURCES)), *files] if request.param else files
    splits = [word for split in ("train", "valid", "test") for word in (f"--{split}", *files)]
    main(["prepare", *splits, "--out", str(tmp_path / "bin")])
    return tmp_path / "bin"


def log_p(built, row):
    sample = built.batch([row])
    scores = built.model(**sample["net_input"])[0].log_softmax(-1)
    return scores.gather(2, sample["target"][..., None]).sum()


def half_v(built):
    """JSD - log 2, summed over the distinct rows."""
    sources = SOURCES if built.task.has_source else [""] * 8
    rows, total = list(zip(sources, TARGETS, strict=True)), 0
    for row, count in Counter(rows).items():
        data, p = count / 8, log_p(built, rows.index(row)).exp() * sources.count(row[0]) / 8
        total = total + data * torch.log(data / (data + p)) + p * torch.log(p / (data + p))
    return total / 2


def criterion_gradient(built):
    built.model.zero_grad()
    loss, size, _ = built.criterion(built.model.train(), built.batch(range(8)))
    (loss / size).backward()
    return gradient(built.model.parameters())


def test_exact_gradient_is_twice_that_of_jsd_by_finite_differences(folder):
    built = build(
        folder, f"--arch coopgan_lstm {LSTM} --criterion jsd_empirical --jsd-normalize none"
    )
    found, parameters = criterion_gradient(built), list(built.model.parameters())
    start = torch.nn.utils.parameters_to_vector(parameters).detach()
    for direction in torch.randn(3, len(start), dtype=torch.double):
        values = []
        for sign in (1, -1):
            torch.nn.utils.vector_to_parameters(start + sign * 1e-6 * direction, parameters)
            values.append(half_v(built).item())
        assert (found @ direction).item() == pytest.approx(
            2 * (values[0] - values[1]) / 2e-6, rel=1e-5
        )


def test_validation_reports_the_definition_over_several_batches(folder):
    built = build(folder, f"--arch coopgan_lstm {LSTM} --criterion jsd_empirical")
    with metrics.aggregate(new_root=True) as meters:
        for rows in (range(3), range(3, 8)):
            *_, log = built.task.valid_step(
                built.batch(rows, "valid"), built.model, built.criterion
            )
            built.criterion.reduce_metrics([log])
    expected = math.log(-half_v(built).item())
    assert meters.get_smoothed_values()["log_jsd_gap"] == pytest.approx(expected, abs=1e-3)


def test_with_dropout_the_weights_and_the_gradient_come_from_one_network(folder):
    flags = "--criterion jsd_empirical --jsd-n 4 --jsd-no-length-correction --dropout 0.5"
    built = build(folder, f"--arch coopgan_lstm {LSTM} {flags}")
    sample = built.batch(range(8))
    torch.manual_seed(3)
    logits = built.model(**sample["net_input"])[0].transpose(1, 2)
    scores = -cross_entropy(logits, sample["target"], ignore_index=1, reduction="none").sum(1)
    (-jsd.softmax_weights(scores.detach(), 4) @ scores).backward()
    expected = gradient(built.model.parameters())
    for _ in range(2):  # before and after the criterion has noticed the dropout
        torch.manual_seed(3)
        torch.testing.assert_close(criterion_gradient(built), expected)


@pytest.mark.parametrize("name", ["softmax", "raw", "minmax"])
def test_gradient_is_that_of_the_weighted_log_likelihood(folder, name):
    flags = f"--criterion jsd_empirical --jsd-normalize {name} --jsd-n 4 --jsd-no-length-correction"
    built = build(folder, f"--arch coopgan_lstm {LSTM} {flags}")
    found = criterion_gradient(built)
    built.model.zero_grad()
    scores = torch.stack([log_p(built, row) for row in range(8)])
    (-getattr(jsd, f"{name}_weights")(scores.detach(), 4) @ scores).backward()
    torch.testing.assert_close(found, gradient(built.model.parameters()))
