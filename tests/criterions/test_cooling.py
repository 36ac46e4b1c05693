"""Sequence cooling, against enumeration."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support.building import LSTM, build
from support.commands import train, write
from support.tiny_space import EOS, TEXTS, Generator

from fairseq_coopgan.cli.main import main
from fairseq_coopgan.objectives import cooling, phrases

PLAIN = "--cooling-discount 1 --cooling-cap 1 --cooling-phrase-weight 0"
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


def phrase_costs(space, weight):
    """A text here has one phrase at most, of one of the three lengths. `a b` occurs thrice."""
    credit = 1 - math.exp(-2 / 2)  # the horizon is half of the training text
    costs = {(4, 5, EOS): phrases.WEAR - credit, (5, 4, EOS): phrases.LONE_WEAR}
    assert space.built.task.target_dictionary.string([4, 5]) == "a b"
    return weight / 3 * torch.tensor([costs.get(text, 0) for text in TEXTS])


@pytest.mark.parametrize(
    ("temperature", "copy_cost", "mle", "phrase_weight"),
    [(0.3, 0, 0, 0), (1, 2, 0, 0), (0.65, 3, 1, 0), (1, 0, 0, 9)],
)
def test_the_gradient_is_that_of_the_objective(
    tiny, start, temperature, copy_cost, mle, phrase_weight
):
    flags = f"--cooling-temperature {temperature} --cooling-copy-cost {copy_cost} {PLAIN}"
    flags += f" --cooling-mle-weight {mle} --cooling-phrase-weight {phrase_weight}"
    space, log_p = cooled(tiny, start, flags)
    space.built.task.recent_samples = np.array([4, 5, EOS, 4, 5, EOS, 5, 4, EOS])
    loss, real = loss_of(space, 16_000)
    found, log_q = space.gradient_of(loss), space.log_p()
    q, costs = log_q.exp(), temperature * log_q - log_p + phrase_costs(space, phrase_weight)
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


def converged(tiny, start, flags):
    """log q after training, and log p, of the nine texts of two words."""
    flags = f"{PLAIN} --cooling-copy-cost 0 --cooling-mle-weight 0 {flags}"
    space, log_p = cooled(tiny, start, flags)
    optimizer = torch.optim.Adam(space.model.network.parameters())
    for update in range(250):
        optimizer.param_groups[0]["lr"] = 0.03 * (1 - update / 250)
        optimizer.zero_grad()
        loss_of(space, 256, 256 * update)[0].backward()
        optimizer.step()
    return space.log_p()[3:].detach(), log_p[3:].detach()


def test_texts_of_one_length_end_in_proportion_to_p_to_the_power(tiny, start):
    log_q, log_p = converged(tiny, start, "--cooling-temperature 0.4")
    found, target, before = (x.softmax(0) for x in (log_q, log_p / 0.4, log_p))
    assert (found - target).abs().sum() < 0.2 * (before - target).abs().sum()


def test_the_cap_holds_the_likeliest_text_down(tiny, start):
    free, log_p = converged(tiny, start, "--cooling-temperature 0.1")
    capped, _ = converged(tiny, start, "--cooling-temperature 0.1 --cooling-cap 0.01")
    assert 0 < (capped - log_p).max() < 0.5 * (free - log_p).max()


def test_only_a_text_raised_above_the_cap_and_the_anchor_is_charged():
    q, p = torch.tensor([[0.05, 0.2, 0.2, 0.4], [0.01, 0.3, 0.01, 0.2]]).log()
    expected = [0, 0, 4 * math.log(2), 4 * math.log(2)]
    assert cooling.crowding(q, p, cap=0.1).tolist() == pytest.approx(expected)


def test_a_loop_is_charged_unless_real_text_repeats_as_much():
    repeats = torch.tensor([0, 4, 24])
    assert cooling.looping(repeats, torch.tensor([0] * 19 + [99])).tolist() == [0, 4, 24]
    assert not cooling.looping(repeats, torch.tensor([12] * 20)).any()


def test_a_token_below_the_floor_costs_thrice_as_steeply():
    logits, token = torch.tensor([[0.9, 0.09, 0.01]]).log(), torch.tensor([0])
    costs = cooling.steps(logits, logits, token, temperature=1, floor=0.05).costs
    assert costs.item() == pytest.approx(0.01 * 2 * math.log(5), rel=1e-3)


def test_later_costs_are_discounted_and_the_final_one_is_not():
    costs = torch.tensor([[9.0, 4.0, 8.0], [0.0, 0.0, 0.0]])
    later = cooling.consequences(costs, torch.tensor([1.0, 0.0]), torch.ones(2, 3).bool(), 0.5)
    assert (later[0] - later[1]).tolist() == [4 + 4 + 1, 8 + 1, 1]


def test_the_critic_remembers_the_latest_samples(tiny, start):
    space, _ = cooled(tiny, start, "")
    task = space.built.task
    task.recent_samples = np.full(10, 9)  # half of the training text's tokens
    loss_of(space, 2)
    kept = task.recent_samples.tolist()
    drawn = kept[kept.count(9) :]
    assert len(kept) == 10 and kept[0] == 9 and drawn.count(EOS) == 2 and 9 not in drawn


def test_a_token_is_dearer_when_samples_are_too_long():
    costs, lengths = torch.ones(2, 4), torch.tensor([4, 4])
    prices = [cooling.token_price(costs, lengths, lengths + more) for more in (-1, 0, 1)]
    assert prices[0] > prices[1] == -1 > prices[2]
