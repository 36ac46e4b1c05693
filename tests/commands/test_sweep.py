import csv
import json

import pytest
from support.commands import generate, refusal, run, write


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
