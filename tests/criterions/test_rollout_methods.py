"""SeqGAN, RankGAN and LeakGAN against enumeration."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support.tiny_space import EOS, TEXTS, Space

from fairseq_coopgan.criterions.base import Batch
from fairseq_coopgan.objectives import leakgan

MANY = "--gcn-samples-per-source 1500 --rollouts 2 --disc-dim 3"


@pytest.mark.parametrize("flags", ["", "--rollout-baseline", "--disc-arch generator"])
def test_seqgan_ascends_the_mean_of_d(tiny, flags):
    space = Space(tiny, f"--criterion seqgan {MANY} {flags}")
    assert space.error(space.log_p().exp() @ space.log_odds().sigmoid()) < 0.08


def last_features(space, tokens):
    tokens = torch.as_tensor(tokens)[None]
    return space.discriminator.eval().features(None, tokens, tokens > 0)[0, -1]


def rank_score(space, text, rival, references):
    features = torch.stack([last_features(space, y) for y in (text, rival)])
    cosines = F.cosine_similarity(features[:, None], references[None], dim=2)
    return (5 * cosines).softmax(0)[0].mean()


@pytest.mark.parametrize("arch", ["conv", "generator"])
def test_rankgan_ascends_the_mean_rank_against_real_text(tiny, arch):
    space = Space(
        tiny, f"--criterion rankgan --rankgan-gamma 5 --rollout-baseline --disc-arch {arch} {MANY}"
    )
    with torch.no_grad():
        references = space.built.criterion.references(space.discriminator)
        real = [space.built.task.dataset("train")[i]["target"] for i in range(8)]
        known = torch.stack([last_features(space, y) for y in TEXTS])
        assert len(references) == 4 and (torch.cdist(references, known).amin(1) < 1e-6).all()
        scores = [sum(rank_score(space, y, rival, references) for rival in real) / 8 for y in TEXTS]
    assert space.error(space.log_p().exp() @ torch.stack(scores)) < 0.08


def test_rankgans_features_learn_from_the_ranking_loss_alone(tiny):
    space = Space(tiny, "--criterion rankgan --rankgan-gamma 5 --disc-dim 3")
    criterion, batch = space.built.criterion, space.built.batch([0])
    real, fake = batch["target"][0], (3, 4, EOS)
    loss, _ = criterion.discriminate(
        space.discriminator, Batch.of(batch, space.built.task), np.array([fake])
    )
    found = torch.autograd.grad(loss, space.discriminator.body.embed.weight)
    references = criterion.references(space.discriminator)
    loss = (
        rank_score(space, fake, real, references) / rank_score(space, real, fake, references)
    ).log()
    torch.testing.assert_close(
        found, torch.autograd.grad(loss, space.discriminator.body.embed.weight)
    )


LEAKGAN = f"--criterion leakgan --arch coopgan_leakgan {MANY}"


def leakgan_terms(space, text):
    """The manager's cosines, the worker's rewards, and its log p with the goals held fixed."""
    network, read = space.model.network, torch.tensor([[EOS, *text]])
    leaked, goals = network.plan(read)
    logits = network.logits(network.features_given(goals[:, :-1].detach(), read[:, :-1]))[0]
    rewards = leakgan.intrinsic_rewards(leaked, goals[:, :-1].detach(), 4)[0]
    return leakgan.goal_alignment(leaked, goals[:, :-1], 4)[0], rewards, logits


def test_leakgans_manager_and_worker_ascend_their_own_objectives(tiny):
    space = Space(tiny, f"{LEAKGAN} --leakgan-mle-updates 0")
    p, d, objective = space.log_p().exp().detach(), space.log_odds(), 0
    for share, own, text in zip(p, d, TEXTS, strict=True):
        cosines, rewards, logits = leakgan_terms(space, text)
        for t, token in enumerate(text):  # every horizon reaches the end, so the value is D
            rivals = torch.tensor([len(other) > t for other in TEXTS])
            rank = p[rivals & (d > own)].sum() / p[rivals].sum()
            objective += share * torch.sigmoid(12 * (0.5 - rank)) * cosines[t]
            if t < 2:
                objective += share * rewards[t] * logits[t, 3 - t :].log_softmax(0)[token - 3 + t]
    assert space.error(objective) < 0.05


def test_leakgan_interleaves_supervised_updates_on_real_text(tiny):
    space = Space(tiny, f"{LEAKGAN} --gcn-samples-per-source 1 --leakgan-rounds 3")
    objective = 0
    for i in range(8):
        text = space.built.task.dataset("train")[i]["target"]
        cosines, _, logits = leakgan_terms(space, text.tolist())
        objective += (cosines.sum() - F.cross_entropy(logits, text, reduction="sum")) / 8
    assert space.error(objective) < 1e-9
    is_adversarial = []
    for _ in range(7):  # an epoch is two updates
        space.criterion_gradient()
        is_adversarial.append(int("mean:reward" in space.log))
        space.discriminator.updates += 1
    assert is_adversarial == [0, 0, 1, 1, 1, 0, 0]
