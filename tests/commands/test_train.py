import fractions
import subprocess
from pathlib import Path

import pytest
import torch
from support.checkpoints import changed, read, weights
from support.commands import BIN, generate, refusal, run, train, training, write

import fairseq_coopgan
from fairseq_coopgan.data import grammar

GCN = "--criterion gcn_cooperative --finetune-from-model plain_mle/checkpoint_best.pt"
JSD = "--criterion jsd_empirical"


def test_mle_then_jsd_then_gcn_need_no_size_flags(trained, tmp_path):
    flags = f"{JSD} --finetune-from-model plain_mle/checkpoint_best.pt --max-update 5 --dropout 0.2"
    [valid] = train(trained, "plain", tmp_path / "jsd", flags).stats("valid")
    assert valid["log_jsd_gap"] < 0 and {"bleu4", "self_bleu4", "distinct", "copied"} <= set(valid)
    flags = (
        f"{GCN} --finetune-from-model {tmp_path}/jsd/checkpoint_last.pt --disc-warmup 2 "
        "--max-update 4"
    )
    result = train(trained, "plain", tmp_path / "gcn", f"{flags} --gcn-proposal nucleus")
    logged = {
        "ess",
        "weight_on_p",
        "weight_on_g",
        "sample_entropy",
        "sample_length",
        "sample_distinct",
    }
    assert logged <= set(result.stats("train")[0]) and "disc_accuracy" in result.stats("valid")[0]
    assert read(tmp_path / "jsd")["cfg"]["model"]["dropout"] == 0.2
    assert weights(tmp_path / "gcn")["discriminator.body.embed.weight"].shape[1] == 24


@pytest.mark.parametrize("flags", ["--disc-warmup 5", "--gcn-freeze-generator --disc-warmup 0"])
def test_the_generator_stands_still_while_only_d_learns(trained, tmp_path, flags):
    train(
        trained,
        "plain",
        tmp_path,
        f"{GCN} {flags} --max-update 5 --weight-decay 0.1 --optimizer adam",
    )
    before, after = weights(trained / "plain_mle", "best"), weights(tmp_path)
    assert not changed(before, after)
    distance = after["discriminator.body.embed.weight"] - before["network.embed.weight"]
    assert 0 < distance.abs().max() < 0.02  # D started as a copy, and has its own rate


@pytest.mark.parametrize("precision", ["", "--fp16"])
def test_each_network_has_its_own_rate_and_clipping(trained, tmp_path, precision):
    start = (
        f"{GCN} --finetune-from-model plain_gcn/checkpoint_last.pt --disc-warmup 0 --max-update 1"
    )
    before = weights(trained / "plain_gcn")
    for name, flags, expected in [
        ("rates", "--lr 0.01 --disc-lr 0.0003", [0.01, 0.0003]),
        ("clipped", "--lr 0.01 --disc-lr 0.01 --disc-clip-norm 1e-14", [0.01, 0]),
        ("other", "--lr 0.01 --disc-lr 0.01 --clip-norm 1e-14", [0, 0.01]),
    ]:
        train(trained, "plain", tmp_path / name, f"{start} {flags} {precision}")
        after = weights(tmp_path / name)
        steps = [
            (after[k] - before[k]).abs().max()
            for k in ("network.output.bias", "discriminator.head.bias")
        ]
        assert steps == pytest.approx(
            expected, abs=1e-3 if precision else 1e-5
        )  # Adam's first step


def test_the_starting_model_can_remain_the_best_and_has_a_trained_d(trained, tmp_path):
    train(trained, "plain", tmp_path, f"{GCN} --disc-warmup 3 --max-update 12 --lr 1")
    start = weights(trained / "plain_mle", "best")
    assert changed(start, weights(tmp_path)) and not changed(start, weights(tmp_path, "best"))
    assert (
        len(
            generate(
                trained, "plain", tmp_path / "checkpoint_best.pt", "--search mcts --num-samples 2"
            )
        )
        == 2
    )


def test_a_time_limit_does_not_count_the_starting_models_time(trained, tmp_path):
    state = read(trained / "plain_mle")
    state["extra_state"]["previous_training_time"] = 10 * 3600
    torch.save(state, tmp_path / "old.pt")
    flags = f"--finetune-from-model {tmp_path}/old.pt --stop-time-hours 1 --max-update 3"
    assert train(trained, "plain", tmp_path, flags).stats("train")[-1]["num_updates"] == 3


def test_collapse_is_reported_and_is_not_the_best(tmp_path):
    write(tmp_path / "t", grammar.sentences(20) * 25)
    run("coopgan prepare --train t --out bin", tmp_path)
    train(
        tmp_path, "bin", "mle", "--max-update 150 --decoder-embed-dim 32 --decoder-hidden-size 32"
    )
    flags = (
        "--criterion gcn_cooperative --finetune-from-model mle/checkpoint_best.pt --disc-warmup 0"
    )
    flags += (
        " --gcn-proposal nucleus --gcn-top-p 0.5 --gcn-epsilon 0 --max-update 90"  # self-training
    )
    result = train(tmp_path, "bin", "gcn", flags)
    assert "collapse:" in result.out and result.stats("valid")[-1]["collapsed"] == 1
    best, last = (
        fairseq_coopgan.load(tmp_path / f"gcn/checkpoint_{n}.pt") for n in ("best", "last")
    )
    assert len(set(last.generate(num_samples=450))) < 19 <= len(set(best.generate(num_samples=450)))


def test_copying_is_reported_and_is_not_the_best(tmp_path):
    write(tmp_path / "t", grammar.sentences(60))
    run("coopgan prepare --train t --out bin", tmp_path)
    flags = f"{JSD} --lr 0.02 --max-update 200 --validate-interval 10 --save-interval 10"
    result = train(tmp_path, "bin", "jsd", flags)
    assert "copy training text" in result.out and result.stats("valid")[-1]["copied"] > 0.3
    samples = generate(tmp_path, "bin", "jsd/checkpoint_best.pt", "--num-samples 54")
    assert sum(sample in grammar.sentences(60) for sample in samples) <= 5


def test_a_discriminator_at_chance_is_reported(trained, tmp_path):
    result = train(trained, "plain", tmp_path, f"{GCN} --disc-lr 0 --disc-warmup 0 --max-update 2")
    assert "no better than chance" in result.out
    assert all(tensor.isfinite().all() for tensor in weights(tmp_path).values())


def test_hydra_trains_from_the_shipped_files_as_the_flags_do(trained, tmp_path):
    configs = Path(__file__).parents[2] / "recipes" / "hydra"
    for name in ("mle", "jsd", "gcn"):
        command = [BIN / "fairseq-hydra-train", "--config-dir", configs, "--config-name", name]
        command += [f"task.data={trained}/plain", "optimization.max_update=3", "common.cpu=true"]
        command += ["criterion.disc_warmup=1"] * (name == "gcn")
        subprocess.run(command, cwd=tmp_path, check=True, timeout=120)
    refused = subprocess.run(
        [*command, "+criterion.disc_steps=0"], cwd=tmp_path, capture_output=True
    )
    assert refused.returncode and b"Traceback" not in refused.stderr
    assert refused.stderr.splitlines()[-1] == b"error: --disc-steps must be positive"
    flags = "--criterion gcn_cooperative --finetune-from-model mle/checkpoint_best.pt --lr 0.0002"
    train(
        tmp_path,
        trained / "plain",
        "flags",
        f"{flags} --batch-size 64 --disc-warmup 1 --max-update 3",
    )
    assert not changed(weights(tmp_path / "flags"), weights(tmp_path / "gcn"))
    for name in ("jsd", "gcn"):
        assert (
            len(
                generate(
                    tmp_path, trained / "plain", f"{name}/checkpoint_best.pt", "--num-samples 2"
                )
            )
            == 2
        )


@pytest.mark.parametrize("criterion", [JSD, "--criterion gcn_cooperative --disc-warmup 1"])
def test_ten_lines_train_at_batch_64(tmp_path, criterion):
    write(tmp_path / "t", grammar.sentences(10))
    run("coopgan prepare --train t --out bin", tmp_path)
    train(tmp_path, "bin", "run", f"{criterion} --batch-size 64 --max-epoch 2")
    assert weights(tmp_path / "run", "best")


@pytest.mark.parametrize(
    "flags", [JSD, f"{GCN} --disc-warmup 4 --gcn-proposal mcts --mcts-rounds 4"]
)
def test_resuming_changes_no_bit(trained, tmp_path, flags):
    flags += " --dropout 0.1 --batch-size 48 --valid-rows 20"  # the break falls inside epoch 2
    for name, updates in (("whole", 20), ("parts", 10), ("parts", 20)):
        train(trained, "plain", tmp_path / name, f"{flags} --max-update {updates}")
    whole, parts = read(tmp_path / "whole"), read(tmp_path / "parts")
    assert not changed(whole["model"], parts["model"])
    states = [run["last_optimizer_state"]["state"] for run in (whole, parts)]
    torch.testing.assert_close(*states, rtol=0, atol=0)


def test_another_dictionary_of_the_same_size_is_refused(trained, tmp_path):
    write(
        tmp_path / "t", (trained / "text.txt").read_text().replace("baker", "butcher").splitlines()
    )
    run("coopgan prepare --train t --out bin", tmp_path)
    assert "another dictionary" in refusal(
        training(tmp_path / "bin", tmp_path / "run", GCN), trained
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (f"{GCN} --batch-size 1", "--gcn-samples-per-source"),
        (f"{GCN} --optimizer sgd", "coopgan_adam"),
        (f"{GCN} --arch lstm_lm", "holds --arch coopgan_lstm"),
        (f"{GCN} --disc-arch cnn", "--disc-arch cnn"),
        (f"{GCN} --ddp-backend slowmo", "legacy_ddp"),
        (f"{GCN} --ddp-backend fully_sharded", "fully_sharded cannot work"),
        (f"{JSD} --ddp-backend fully_sharded", "fully_sharded cannot work"),
        ("--zero-sharding os", "--zero-sharding"),
        ("--arch transformer", "transformer_lm"),
        ("--arch coopgan_hf", "--hf-model"),
        ("--criterion gcn_cooperative --task language_modeling", "--task coopgan"),
    ],
)
def test_mistakes_end_in_one_line(trained, tmp_path, flags, message):
    assert message in refusal(training("plain", tmp_path, flags), trained)


def test_truncated_and_unsafe_checkpoints_are_refused(trained, tmp_path):
    whole = (trained / "plain_mle/checkpoint_best.pt").read_bytes()
    (tmp_path / "cut.pt").write_bytes(whole[: len(whole) // 2])
    torch.save({"model": fractions.Fraction(1, 2)}, tmp_path / "unsafe.pt")
    for name, cause in (("cut", "truncated"), ("unsafe", "pickled fractions.Fraction")):
        flags = f"--finetune-from-model {tmp_path}/{name}.pt"
        assert cause in refusal(training("plain", tmp_path / "run", flags), trained)
