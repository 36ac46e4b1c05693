"""The gradient of each method that weighs whole samples, against enumeration."""

import functools

import numpy as np
import pytest
import torch
from support.plain_search import PlainSearch
from support.tables import enumerate_distribution
from support.tiny_space import EOS, TEXTS, Space

from fairseq_coopgan.decoding.rounds import MctsSettings

GCN, MANY = "--criterion gcn_cooperative", "--gcn-samples-per-source 4000"
PROPOSALS = [
    "generator",
    "nucleus --gcn-top-p 0.6",
    "mcts --mcts-rounds 5",
    "smc --smc-particles 3",
]


def imitation(space, weights):
    """- KL(q || p) up to a constant, for q ~ p `weights`."""
    log_p = space.log_p()
    assert log_p.exp().sum().item() == pytest.approx(1)
    target = (log_p.exp() * weights).detach()
    return target / target.sum() @ log_p


@pytest.mark.parametrize("proposal", PROPOSALS)
def test_gcn_approaches_the_gradient_of_the_kl(tiny, proposal):
    errors = []
    for rows in (8, 2000 if "smc" in proposal else 6000):
        flags = f"--gcn-proposal {proposal} --gcn-epsilon 0.3 --gcn-samples-per-source {rows}"
        space = Space(tiny, f"{GCN} {flags}")
        errors.append(space.error(imitation(space, space.log_odds().sigmoid())))
    assert errors[1] < 0.05 and errors[1] < errors[0]


@pytest.mark.parametrize("proposal", PROPOSALS[:3])
def test_the_discrete_gan_ascends_the_mean_of_d(tiny, proposal):
    flags = f"--criterion discrete_gan --gcn-proposal {proposal} --gcn-epsilon 0.3 {MANY}"
    space = Space(tiny, flags)
    assert space.error(space.log_p().exp() @ space.log_odds().sigmoid()) < 0.05


@pytest.mark.parametrize("sampler", ["rejection", "smc --smc-particles 16"])
def test_rml_gan_imitates_p_d(tiny, sampler):
    space = Space(
        tiny, f"--criterion rml_gan --rml-sampler {sampler} --gcn-samples-per-source 2000"
    )
    assert space.error(imitation(space, space.log_odds().sigmoid())) < 0.08


def test_maligan_imitates_p_times_the_odds(tiny):
    space = Space(tiny, f"--criterion maligan {MANY}")
    assert space.error(imitation(space, space.log_odds().exp())) < 0.05


def test_selfgan_imitates_the_search(tiny):
    space = Space(tiny, f"--criterion selfgan --mcts-rounds 6 {MANY}")
    search = functools.partial(
        PlainSearch,
        lambda _, prefix: space.model(torch.tensor([[EOS, *prefix]]))[0][0, -1].detach(),
        lambda _, prefix: space.prefix_log_odds(prefix)[-1] if prefix else torch.zeros(()),
        space.built.task.rules(np.array([2])),
        0,
        MctsSettings(6, sample=True),
    )
    shares = enumerate_distribution(lambda prefix: search().shares_after(prefix), EOS)
    target = torch.tensor([shares.get(text, 0) for text in TEXTS], dtype=torch.double)
    assert space.error(target @ space.log_p()) < 0.05


def test_coldgan_clips_the_ratio_to_its_mixture(tiny):
    flags = (
        "--coldgan-temperature 0.3 --coldgan-epsilon 0.25 --coldgan-top-p 0.6 --coldgan-clip 1.1"
    )
    space = Space(tiny, f"--criterion coldgan {flags} {MANY}")

    def density(policy, text):
        total = 1.0
        for step, token in zip(space.step_log_p(text), text, strict=False):
            weights = policy({t: log_p.exp().item() for t, log_p in step.items()})
            total *= weights[token] / sum(weights.values())
        return total

    def cold(p):
        return {t: x ** (1 / 0.3) for t, x in p.items()}

    def nucleus(p):
        return {t: x * (sum(y for y in p.values() if y > x) < 0.6) for t, x in p.items()}

    q = torch.tensor([0.75 * density(cold, y) + 0.25 * density(nucleus, y) for y in TEXTS]).double()
    log_p = space.log_p()
    ratios = log_p.exp().detach() / q
    assert ratios.max() > 1.5 > 1 > ratios.min()
    assert space.error((q * ratios.clamp_max(1.1) * space.log_odds().sigmoid()) @ log_p) < 0.05


@pytest.mark.parametrize(
    ("flags", "is_sharp"),
    [
        (f"{GCN} --gcn-proposal mcts --mcts-pick visits", False),
        ("--criterion selfgan --mcts-pick visits", True),
        ("--criterion coldgan --coldgan-temperature 0.001 --coldgan-epsilon 0", True),
    ],
)
@pytest.mark.parametrize("warmup", [0, 9])
def test_negatives_come_from_p_or_from_the_proposal(tiny, flags, is_sharp, warmup):
    space = Space(tiny, f"{flags} --disc-warmup {warmup}")
    space.criterion_gradient()
    assert (space.log["mean:sample_distinct"] == 1) == is_sharp  # one text in eight rows


def test_coldgan_shows_d_earlier_negatives_again(tiny):
    flags = "--criterion coldgan --coldgan-replay"
    plain, replaying = Space(tiny, f"{flags} 0"), Space(tiny, f"{flags} 1")
    replaying.built.task.earlier_negatives.append((9, [3, 3, EOS]))
    added = replaying.criterion_gradient(True) - plain.criterion_gradient(True)
    real, fake = plain.built.batch([9])["target"], torch.tensor([[3, 3, EOS]])
    d_real, d_fake = (plain.discriminator(None, y, y > 0).sigmoid() for y in (real, fake))
    loss = -d_real.log().sum() - (1 - d_fake).log().sum()
    torch.testing.assert_close(added, plain.gradient_of(loss / 8, True))
    assert [row for row, _ in replaying.built.task.earlier_negatives] == [9, *range(8)]


def test_the_mle_term_adds_the_likelihood_gradient(tiny):
    space = Space(tiny, f"{GCN} --gcn-mle-weight 0.5")
    added = space.criterion_gradient() - Space(tiny, GCN).criterion_gradient()
    sample = space.built.batch(range(8))
    logits = space.model(**sample["net_input"])[0].transpose(1, 2)
    nll = torch.nn.functional.cross_entropy(
        logits, sample["target"], ignore_index=1, reduction="sum"
    )
    torch.testing.assert_close(added, space.gradient_of(0.5 * nll / 8))


@pytest.mark.parametrize(
    "flags",
    [f"{GCN} --gcn-proposal {name}" for name in PROPOSALS]
    + [
        f"--criterion {name}"
        for name in ("discrete_gan", "rml_gan", "selfgan", "coldgan", "maligan")
    ],
)
def test_a_discriminator_sure_that_all_is_fake_gives_a_finite_gradient(tiny, flags):
    space = Space(tiny, flags)
    space.model.float().discriminator.head.bias.data.fill_(-500)
    found = space.criterion_gradient()
    assert found.isfinite().all() and np.isfinite(list(space.log.values())).all()
    assert found.any() or "discrete_gan" in flags or "coldgan" in flags  # they do not normalise


def test_d_cannot_win_by_spotting_unk_or_padding(tiny):
    """The generator draws <unk> as real text holds it, and padding changes no verdict."""
    space = Space(tiny, GCN)
    assert space.built.task.dictionary.unk() not in space.built.task.rules(np.array([2])).banned
    padded = torch.tensor([[3, EOS, 1, 1]])
    found = space.discriminator(None, padded, padded != 1)[0, -1]
    torch.testing.assert_close(found.detach(), space.prefix_log_odds((3, EOS))[-1])


def test_a_last_batch_of_one_row_still_has_a_group(tiny):
    built = Space(tiny, GCN).built
    assert built.criterion(built.model.train(), built.batch([0]))[2]["mean:ess"] > 1
