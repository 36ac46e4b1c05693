"""`prepare --fixed-length`, on the samples of a small oracle."""

import itertools
import json
import math

import numpy as np
import pytest
from support.building import STOCK_LSTM, TRANSFORMER_LM
from support.commands import U, generate, refusal, run, train, write

import fairseq_coopgan
from fairseq_coopgan.metrics.oracle import Oracle

ALL_TEXTS = [" ".join(text) for text in itertools.product("0123", repeat=3)]
FIXED = "coopgan prepare --tokenizer space --fixed-length 3"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root, oracle = tmp_path_factory.mktemp("fixed"), Oracle.seeded(4, 3, seed=3)
    np.savez(root / "oracle.npz", **oracle.arrays)
    np.savetxt(root / "text.txt", oracle.sample(400, 3, seed=1), "%d")
    run(f"{FIXED} --train text.txt --out bin", root)
    train(root, "bin", "gcn", "--criterion gcn_cooperative --disc-warmup 1 --max-update 2")
    return root


@pytest.mark.parametrize(
    "flags",
    [
        "--criterion cross_entropy",
        f"--criterion label_smoothed_cross_entropy --arch lstm_lm {STOCK_LSTM}",
        f"--criterion jsd_empirical {TRANSFORMER_LM}",
        "--criterion gcn_cooperative",
    ],
)
def test_all_probability_is_on_texts_of_that_length(root, tmp_path, flags):
    [valid] = train(root, "bin", tmp_path, f"{flags} --max-update 1 --lr 0.001").stats("valid")
    loaded = fairseq_coopgan.load(tmp_path / "checkpoint_last.pt")
    assert np.exp(loaded.score(ALL_TEXTS)).sum() == pytest.approx(1)
    assert loaded.score(["0 1", "0 1 2 3", "0 x 1"]) == [-math.inf] * 3

    texts = (root / "bin/references/valid.txt").read_text().splitlines()
    bits = -np.mean(loaded.score(texts)) / 4 / math.log(2)
    assert valid.get("nll_loss", valid["loss"]) == pytest.approx(bits, abs=2e-3)
    command = f"fairseq-generate bin {U} --path {tmp_path}/checkpoint_last.pt --num-samples 1"
    beam = run(f"{command} --search beam --beam 16", root)
    assert beam.column("D") == [ALL_TEXTS[np.argmax(loaded.score(ALL_TEXTS))]]
    found = sum(map(float, beam.column("P")[0].split())) * math.log(2)
    assert found == pytest.approx(max(loaded.score(ALL_TEXTS)), abs=1e-3)


@pytest.mark.parametrize("search", ["sample", "beam", "mcts", "smc", "das", "rerank"])
def test_every_decoder_ends_there(root, search):
    loaded = fairseq_coopgan.load(root / "gcn/checkpoint_last.pt")
    texts = loaded.generate(num_samples=30, search=search) + loaded.generate(
        ["", "3", "0 1"], search=search
    )
    assert set(texts) <= set(ALL_TEXTS) and texts[-1].startswith("0 1")
    with pytest.raises(fairseq_coopgan.UserError, match="exactly 3 tokens"):
        loaded.generate(search=search, max_len_b=2)


def test_the_oracle_chooses_the_best_checkpoint(root, tmp_path):
    flags = "--criterion jsd_empirical --valid-oracle oracle.npz --max-update 8"
    flags += " --save-interval-updates 2"
    history = train(root, "bin", tmp_path, flags).stats("valid")
    best = min(stats["nll_oracle"] for stats in history if not stats["collapsed"])
    write(
        tmp_path / "s", generate(root, "bin", tmp_path / "checkpoint_best.pt", "--num-samples 360")
    )
    scores = json.loads(run(f"coopgan score {tmp_path}/s --oracle oracle.npz --json", root).out)
    assert scores["nll_oracle"] == pytest.approx(best, rel=1e-5) and "distinct" in scores


def test_text_that_does_not_fit_is_refused(root, tmp_path):
    write(tmp_path / "t", ["a b c", "a b", "c b a", "a a a"])
    assert "2 tokens: 'a b'" in refusal(f"{FIXED} --train t --out bin", tmp_path)
    write(tmp_path / "t", ["0 1 x", "0 1 2", "0 1 3"])
    assert "'x' is outside" in refusal(
        f"coopgan prepare --train t --like {root}/bin --out bin", tmp_path
    )
    run(f"coopgan prepare --train {root}/text.txt --tokenizer space --out bin", tmp_path)
    command = f"fairseq-generate bin {U} --path {root}/gcn/checkpoint_last.pt"
    assert "--fixed-length 3" in refusal(command, tmp_path)
