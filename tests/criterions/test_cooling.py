"""Sequence cooling, against enumeration."""

import pytest
import torch
import torch.nn.functional as F
from support.building import LSTM, build
from support.commands import train, write
from support.tiny_space import EOS, TEXTS, Generator

from fairseq_coopgan.cli.main import main
from fairseq_coopgan.objectives import cooling

UNIQUE = [(5, EOS), (5, 4, EOS)]
LENGTHS = torch.tensor([len(text) for text in TEXTS]).double()


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    root = tmp_path_factory.mktemp("cooling")
    text = write(root / "t", ["a", "a b"] * 3 + ["b a", "b"])
    assert (
        main(f"prepare --train {text} --valid {text} --test {text} --out {root}/bin".split()) == 0
    )
    return root / "bin"


@pytest.fixture(scope="module")
def start(tiny):
    train(tiny.parent, "bin", "start", f"{LSTM} --max-update 1")
    return f"--arch coopgan_lstm --finetune-from-model {tiny.parent}/start/checkpoint_last.pt"


def cooled(tiny, start, flags):
    """The generator, and log p of every text under its anchor."""
    space = Generator(build(tiny, f"{start} --criterion sequence_cooling {flags}"))
    network = space.model.network
    space.model.network = space.model.anchor.body
    log_p = space.log_p()
    space.model.network = network
    return space, log_p


def loss_of(space, rows, first_id=0):
    batch = space.built.batch([i % 8 for i in range(rows)])
    batch["id"] = first_id + torch.arange(rows)
    loss, size, _ = space.built.criterion(space.model.train(), batch)
    return loss / size, (batch["target"] != 1).sum(1).double()


@pytest.mark.parametrize(
    ("temperature", "copy_cost", "mle"), [(0.3, 0, 0), (1, 2, 0), (0.65, 3, 1)]
)
def test_the_gradient_is_that_of_the_objective(tiny, start, temperature, copy_cost, mle):
    flags = f"--cooling-temperature {temperature} --cooling-copy-cost {copy_cost}"
    space, log_p = cooled(tiny, start, f"{flags} --cooling-mle-weight {mle}")
    loss, real = loss_of(space, 16_000)
    found, log_q = space.gradient_of(loss), space.log_p()
    q, costs = log_q.exp(), temperature * log_q - log_p
    with torch.no_grad():
        excess = q @ LENGTHS - real.mean()
        spread = (q @ (LENGTHS - q @ LENGTHS) ** 2 + real.var()) / 2 + excess**2 + 1
        price = 2 * excess / spread - q @ costs / (q @ LENGTHS)
    is_copy = torch.tensor([text in UNIQUE for text in TEXTS])
    batch = space.built.batch(range(8))
    logits = space.model(**batch["net_input"])[0].transpose(1, 2)
    likelihood = -F.cross_entropy(logits, batch["target"], ignore_index=1, reduction="sum") / 8
    objective = q @ (costs + copy_cost * is_copy + price * LENGTHS) - mle * likelihood
    expected = space.gradient_of(objective)
    assert (found - expected).norm() < 0.05 * expected.norm()


def test_texts_of_one_length_end_in_proportion_to_p_to_the_power(tiny, start):
    flags = "--cooling-temperature 0.4 --cooling-copy-cost 0 --cooling-mle-weight 0"
    space, log_p = cooled(tiny, start, flags)
    optimizer = torch.optim.Adam(space.model.network.parameters())
    for update in range(250):
        optimizer.param_groups[0]["lr"] = 0.03 * (1 - update / 250)
        optimizer.zero_grad()
        loss_of(space, 256, 256 * update)[0].backward()
        optimizer.step()
    found, target, before = (x[3:].softmax(0) for x in (space.log_p(), log_p / 0.4, log_p))
    assert (found - target).abs().sum() < 0.2 * (before - target).abs().sum()


def test_a_token_is_dearer_when_samples_are_too_long():
    costs, lengths = torch.ones(2, 4), torch.tensor([4, 4])
    prices = [cooling.token_price(costs, lengths, lengths + more) for more in (-1, 0, 1)]
    assert prices[0] > prices[1] == -1 > prices[2]
