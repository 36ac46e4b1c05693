"""The criterion's gradient against that of KL(p D || p), by enumeration."""

import numpy as np
import pytest
import torch
from support.building import LSTM, build, gradient
from support.commands import write

from fairseq_coopgan.cli.main import main
from fairseq_coopgan.models.discriminator import is_discriminators

FLAGS = f"--arch coopgan_lstm {LSTM} --criterion gcn_cooperative --disc-warmup 0"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("gcn")
    main(
        [
            "prepare",
            "--train",
            str(write(root / "t", ["a", "a b", "b a", "b"] * 4)),
            "--out",
            f"{root}/bin",
        ]
    )
    return root / "bin"


def generator_gradient(built):
    return gradient(p for p in built.model.parameters() if not is_discriminators(p))


def criterion_gradient(built):
    built.model.zero_grad()
    loss, size, log = built.criterion(built.model.train(), built.batch(range(8)))
    (loss / size).backward()
    return generator_gradient(built), log


def kl_gradient(built):
    """Texts have one or two of <unk>, a and b: ids 3 to 5. EOS is 2."""
    model, words = built.model, (3, 4, 5)
    log_p, d = [], []
    for text in [(a,) for a in words] + [(a, b) for a in words for b in words]:
        logits = model(torch.tensor([[2, *text]]))[0][0]
        first, second = logits[0, 3:].log_softmax(0), logits[1, 2:].log_softmax(0)
        log_p.append(first[text[0] - 3] + second[(*text, 2)[1] - 2])
        tokens = torch.tensor([[*text, 2]])
        d.append(model.discriminator(None, tokens, tokens > 0)[0, -1].sigmoid())
    log_p = torch.stack(log_p)
    assert log_p.exp().sum().item() == pytest.approx(1)
    target = (log_p.exp() * torch.stack(d)).detach()
    model.zero_grad()
    (-target / target.sum() @ log_p).backward()
    return generator_gradient(built)


@pytest.mark.parametrize(
    "proposal", ["generator", "nucleus --gcn-top-p 0.6", "mcts --mcts-rounds 5"]
)
def test_gradient_approaches_that_of_the_kl(folder, proposal):
    errors = []
    for rows in (20, 20_000):
        flags = f"--gcn-proposal {proposal} --gcn-epsilon 0.3 --gcn-samples-per-source {rows}"
        built = build(folder, f"{FLAGS} {flags}")
        with torch.no_grad():
            built.model.discriminator.head.weight *= 30
            built.model.discriminator.head.bias.fill_(-3)
        expected = kl_gradient(built)
        errors.append(((criterion_gradient(built)[0] - expected).norm() / expected.norm()).item())
    assert errors[1] < 0.05 and errors[1] < errors[0]


def test_the_mle_term_adds_the_likelihood_gradient(folder):
    built = build(folder, f"{FLAGS} --gcn-mle-weight 0.5")
    added = criterion_gradient(built)[0] - criterion_gradient(build(folder, FLAGS))[0]
    built.model.zero_grad()
    sample = built.batch(range(8))
    logits = built.model(**sample["net_input"])[0].transpose(1, 2)
    torch.nn.functional.cross_entropy(
        logits, sample["target"], ignore_index=1, reduction="sum"
    ).backward()
    torch.testing.assert_close(added, 0.5 * generator_gradient(built) / 8)


@pytest.mark.parametrize("proposal", ["generator", "nucleus", "mcts"])
def test_a_discriminator_sure_that_all_is_fake_gives_a_finite_gradient(folder, proposal):
    built = build(folder, f"{FLAGS} --gcn-proposal {proposal}")
    built.model.float().discriminator.head.bias.data.fill_(-500)
    found, log = criterion_gradient(built)
    assert found.isfinite().all() and found.any() and np.isfinite(list(log.values())).all()


def test_a_last_batch_of_one_row_still_has_a_group(folder):
    built = build(folder, FLAGS)
    assert built.criterion(built.model.train(), built.batch([0]))[2]["mean:ess"] > 1
