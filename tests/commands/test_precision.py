"""Half precision, on texts whose log p is near -1,000."""

import pytest
import torch
from support.building import ARCHITECTURES, build, gradient
from support.checkpoints import changed, read, weights
from support.commands import generate, run, train, training, write

from fairseq_coopgan.data import grammar
from fairseq_coopgan.models import ancestors

SMALL = "--decoder-embed-dim 8 --decoder-hidden-size 8 --batch-size 8"
GCN = "--criterion gcn_cooperative --disc-warmup 1"
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


@pytest.fixture(scope="module")
def long_texts(tmp_path_factory):
    root, words = tmp_path_factory.mktemp("long"), " ".join(grammar.sentences(400)).split()
    write(root / "t", [" ".join(words[i * 220 : i * 220 + 220]) for i in range(20)])
    run("coopgan prepare --train t --out bin", root)
    return root


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("precision", ["--bf16", "--fp16", "--amp"])
@pytest.mark.parametrize("flags", ["--criterion jsd_empirical", f"{GCN} --gcn-proposal nucleus"])
def test_training_and_decoding_stay_finite(long_texts, tmp_path, flags, precision, device):
    command = training("bin", tmp_path, f"{flags} {SMALL} {precision} --max-update 3")
    result = run(command if device == "cpu" else command.replace(" --cpu", ""), long_texts)
    assert result.stats("valid")[-1]["loss"] > 6  # bits a token
    assert all(tensor.isfinite().all() for tensor in weights(tmp_path).values())
    moments = [s["exp_avg"] for s in read(tmp_path)["last_optimizer_state"]["state"].values()]
    assert all(moment.isfinite().all() and moment.any() for moment in moments)
    search = "smc" if GCN in flags else "sample"
    options = f"{precision} --num-samples 3 --search {search} --min-len 200"
    lines = generate(long_texts, "bin", tmp_path / "checkpoint_last.pt", options)
    assert len(set(lines)) == 3


def test_an_overflow_skips_the_update_of_both_networks(long_texts, tmp_path):
    flags = f"{GCN} {SMALL} --fp16 --fp16-init-scale 65536 --max-update 3"
    assert "overflow detected" in train(long_texts, "bin", tmp_path, flags).out
    found = weights(tmp_path)
    assert found["discriminator.updates"] == 3 and all(w.isfinite().all() for w in found.values())


@pytest.mark.parametrize("precision", ["--bf16", "--fp16"])
def test_resuming_changes_no_bit(folders, tmp_path, precision):
    flags = f"{GCN} {SMALL} {precision} --lr 0.0001 --valid-rows 4"
    for name, updates in (("whole", 20), ("parts", 10), ("parts", 20)):
        train(folders, "plain", tmp_path / name, f"{flags} --max-update {updates}")
    assert not changed(weights(tmp_path / "whole"), weights(tmp_path / "parts"))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("name", "flags"),
    [
        *((name, "jsd_empirical") for name in ("coopgan_lstm", "coopgan_lstm+source", "t5")),
        *(
            (name, "gcn_cooperative --disc-warmup 0 --gcn-proposal mcts --mcts-rounds 2")
            for name in ("coopgan_lstm+source", "transformer", "t5", "gpt2")
        ),
        ("coopgan_lstm", "rankgan --disc-warmup 0 --rollouts 1 --disc-dim 2"),
        ("coopgan_leakgan", "leakgan --disc-warmup 0 --rollouts 1 --leakgan-mle-updates 0"),
    ],
)
def test_under_autocast_every_weight_gets_a_finite_gradient(
    folders, monkeypatch, name, flags, device
):
    """`--amp` does nothing without a GPU, so the CPU's autocast stands in for it."""
    monkeypatch.setattr(ancestors, "IN_PLACE_TYPES", ())  # as on a GPU
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # its bf16 LSTM needs AVX-512
    folder, own = ARCHITECTURES[name]
    built = build(folders / folder, f"{own.format(root=folders)} --criterion {flags}")
    model = built.model.float().to(device).train()
    batch = built.task.dataset("train").batch(range(4), device)
    with torch.autocast(device):
        loss = built.criterion(model, batch)[0]
    loss.backward()
    learning = {key: p for key, p in model.named_parameters() if p.requires_grad}
    assert [key for key, p in learning.items() if p.grad is None] == []
    assert gradient(learning.values()).isfinite().all()
