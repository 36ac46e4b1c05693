import csv
import json

import pytest
from support.commands import generate, refusal, run, write

import fairseq_coopgan


def test_a_point_equals_generate_then_score(trained, tmp_path):
    checkpoint = "plain_gcn/checkpoint_last.pt"
    flags = f"--search sample mcts --temperatures 1 0.5 --num-samples 20 --out {tmp_path}"
    run(f"coopgan sweep plain {checkpoint} {flags}", trained)
    rows = list(csv.DictReader((tmp_path / "sweep.csv").read_text().splitlines()))
    assert [row["system"].split(":")[0] for row in rows] == ["sample"] * 2 + ["mcts"] * 2 + [
        "real text"
    ]
    assert (tmp_path / "sweep.png").read_bytes().startswith(b"\x89PNG")

    samples = write(
        tmp_path / "s", generate(trained, "plain", checkpoint, "--temperature 0.5 --num-samples 20")
    )
    scores = json.loads(
        run(f"coopgan score {samples} --refs plain/references/valid.txt --json", trained).out
    )
    for name in ("bleu4", "self_bleu4", "distinct"):
        assert float(rows[0][name]) == pytest.approx(scores[name])


def test_data_with_a_source_is_refused(trained, tmp_path):
    assert "without a source" in refusal(f"coopgan sweep pairs x.pt --out {tmp_path}", trained)


def sweep(trained, out, flags):
    run(
        f"coopgan sweep plain plain_gcn/checkpoint_last.pt --num-samples 200 --out {out} {flags}",
        trained,
    )
    return json.loads((out / "sweep.json").read_text())


def test_the_entropy_is_that_of_the_samples(trained, tmp_path):
    point, _ = sweep(trained, tmp_path, "--temperatures 1")
    loaded = fairseq_coopgan.load(trained / "plain_gcn/checkpoint_last.pt")
    texts = loaded.generate(num_samples=200)
    tokens = sum(len(text.split()) + 1 for text in texts)
    assert point["entropy"] == pytest.approx(-sum(loaded.score(texts)) / tokens, abs=0.01)


def test_cooling_helps_the_lm_score_and_hurts_the_reverse_one(trained, tmp_path):
    cold, warm, real = sweep(trained, tmp_path, "--axes lm --temperatures 0.2 1")
    assert cold["lm"] < warm["lm"] - 0.2 and cold["reverse_lm"] > warm["reverse_lm"] + 0.1
    assert real["temperature"] is None and real["lm_margin"] > 0


def test_a_temperature_is_found_for_another_sweeps_diversity(trained, tmp_path):
    flags = "--search smc --option smc_particles=2 --option disc-constant=true --temperatures 0.6"
    other, _ = sweep(trained, tmp_path / "other", flags)
    found, _ = sweep(trained, tmp_path / "found", f"--same-diversity-as {tmp_path}/other")
    assert other["entropy"] is None and found["temperature"] == pytest.approx(0.6, abs=0.1)
    assert found["self_bleu4"] == pytest.approx(other["self_bleu4"], abs=0.02)
