"""The GCN poster's claims, with exact expectations over 40 texts and the optimal D."""

import pytest
import torch

from fairseq_coopgan.objectives import weights

SIZE = 40


def start(seed):
    """The data's distribution, and the generator's logits."""
    data, logits = torch.randn(2, SIZE, generator=torch.Generator().manual_seed(seed)).double()
    return data.softmax(0), logits


def kl(data, logits):
    return (data @ (data.log() - logits.log_softmax(0))).item()


def best_log_odds(data, logits):
    return data.log() - logits.log_softmax(0)


def ascent(rule, logits, log_odds):
    """Each text is drawn once from a uniform q^, which makes the estimate exact."""
    logits = logits.clone().requires_grad_()
    log_p = logits.log_softmax(0)
    found = rule((log_p.exp() * SIZE).log().detach(), log_odds)
    return torch.autograd.grad(found @ log_p, logits)[0]


@pytest.mark.parametrize("seed", range(5))
def test_under_rml_gan_the_kl_falls_at_every_step(seed):
    data, logits = start(seed)
    history = [kl(data, logits)]
    for _ in range(20):  # the next generator is q ~ p D itself
        logits = weights.gcn(logits.log_softmax(0), best_log_odds(data, logits)).log()
        history.append(kl(data, logits))
    assert (torch.tensor(history).diff() < 0).all() and history[-1] < 1e-8


@pytest.mark.parametrize("seed", range(3))
def test_gcn_converges_at_a_constant_rate(seed):
    data, logits = start(seed)
    assert kl(data, logits) > 0.3
    for _ in range(1500):
        logits = logits + 10 * ascent(weights.gcn, logits, best_log_odds(data, logits))
    assert kl(data, logits) < 1e-6


def test_scaling_d_changes_the_discrete_gans_gradient_and_not_gcns():
    data, logits = start(0)
    log_odds = best_log_odds(data, logits)
    scaled = (0.01 * log_odds.sigmoid()).logit()
    gcn, gan = (ascent(rule, logits, log_odds) for rule in (weights.gcn, weights.discrete_gan))
    assert gcn.norm() > 0.01 and gan.norm() > 0.01
    torch.testing.assert_close(ascent(weights.gcn, logits, scaled), gcn)
    torch.testing.assert_close(ascent(weights.discrete_gan, logits, scaled), 0.01 * gan)
