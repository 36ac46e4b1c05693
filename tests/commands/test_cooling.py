"""`--criterion sequence_cooling` through the commands."""

import shutil

import pytest
import torch
from support.checkpoints import changed, read, weights
from support.commands import generate, refusal, run, train, training

COOLING = "--criterion sequence_cooling --valid-rows 20"


def anchor(state):
    return {k.replace("anchor.body", "network"): w for k, w in state.items() if "anchor" in k}


def test_it_lowers_the_entropy_and_keeps_the_length(trained, tmp_path):
    flags = f"{COOLING} --finetune-from-model plain_mle/checkpoint_best.pt --lr 0.003"
    flags += " --cooling-temperature 0.5 --cooling-mle-weight 0 --cooling-phrase-weight 0"
    flags += " --cooling-discount 1 --batch-size 64 --max-update 60 --log-interval 5"
    first, *_, last = train(trained, "plain", tmp_path, flags).stats("train_inner")
    assert last["sample_entropy"] < first["sample_entropy"] - 0.2 and last["loss"] < first["loss"]
    assert last["sample_length"] == pytest.approx(first["sample_length"], abs=1.5)
    run(f"coopgan export {tmp_path}/checkpoint_last.pt --out {tmp_path}/out", trained)
    assert not anchor(torch.load(tmp_path / "out/model.pt")["model"])


def test_the_defaults_keep_the_length_and_the_samples_distinct(trained, tmp_path):
    flags = f"{COOLING} --finetune-from-model plain_mle/checkpoint_best.pt --lr 0.003"
    flags += " --batch-size 64 --max-update 60 --log-interval 5"
    first, *_, last = train(trained, "plain", tmp_path, flags).stats("train_inner")
    assert last["sample_length"] == pytest.approx(first["sample_length"], abs=1.5)
    assert last["sample_distinct"] > 0.99 and last["sample_copied"] < 0.01


@pytest.mark.parametrize("data", ["plain", "pairs"])
def test_a_resumed_run_keeps_its_anchor_and_changes_no_bit(trained, tmp_path, data):
    start = shutil.copy(trained / f"{data}_gcn/checkpoint_last.pt", tmp_path / "start.pt")
    flags = f"{COOLING} --finetune-from-model {start} --dropout 0.1 --max-update"
    train(trained, data, tmp_path / "whole", f"{flags} 6")
    train(trained, data, tmp_path / "parts", f"{flags} 3")
    start.unlink()
    train(trained, data, tmp_path / "parts", f"{flags} 6")
    whole, before = weights(tmp_path / "whole"), weights(trained / f"{data}_gcn")
    assert not changed(whole, weights(tmp_path / "parts"))
    assert anchor(whole) and not changed(anchor(whole), before)
    assert {name.split(".")[0] for name in changed(before, whole)} == {"network"}
    assert generate(trained, data, tmp_path / "whole/checkpoint_last.pt", "--search smc")


def test_another_criterion_drops_the_anchor(trained, tmp_path):
    flags = "--max-update 1 --finetune-from-model"
    train(trained, "plain", tmp_path / "a", f"{COOLING} {flags} plain_mle/checkpoint_best.pt")
    train(trained, "plain", tmp_path / "b", f"{flags} {tmp_path}/a/checkpoint_last.pt")
    assert not anchor(read(tmp_path / "b")["model"])


@pytest.mark.parametrize(
    ("data", "flags"),
    [
        ("hub_pairs", "--arch coopgan_hf --hf-model t5"),
        ("hub_plain", "--arch coopgan_hf --hf-model gpt2"),
        ("plain", "--arch transformer_lm --decoder-layers 1 --decoder-ffn-embed-dim 8 --bf16"),
    ],
    ids=["t5", "gpt2", "transformer_lm"],
)
def test_it_starts_at_its_anchor_in_other_architectures(folders, tmp_path, data, flags):
    flags += " --max-update 1 --batch-size 4 --log-interval 1"
    train(folders, data, tmp_path / "mle", flags)
    flags += f" {COOLING} --valid-rows 2 --cooling-temperature 1 --cooling-phrase-weight 0"
    flags += f" --finetune-from-model {tmp_path}/mle/checkpoint_last.pt"
    [stats] = train(folders, data, tmp_path / "cooled", flags).stats("train_inner")
    assert 0 <= stats["loss"] < 0.1 * stats["sample_entropy"]  # the KL, which dropout alone causes


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "--finetune-from-model"),
        ("--finetune-from-model plain_mle/checkpoint_best.pt --cooling-temperature 0", "positive"),
        ("--finetune-from-model plain_mle/checkpoint_best.pt --cooling-cap 0", "above 0"),
    ],
)
def test_mistakes_end_in_one_line(trained, tmp_path, flags, message):
    assert message in refusal(training("plain", tmp_path, f"{COOLING} {flags}"), trained)
