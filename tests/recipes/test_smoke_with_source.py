import json

import pytest
from support.recipes import cells, smoke


@pytest.mark.parametrize(("name", "row"), [("squad_qg", "GCN, mcts"), ("cnndm", "SelfGAN")])
def test_the_recipe_runs_and_reports(tmp_path, name, row):
    smoke(name, tmp_path)
    status = {(cell["row"], cell["column"]): cell["status"] for cell in cells(tmp_path)}
    assert status[row, "BLEU"] == status[row, "distinct"] == "measured"
    assert status[row, "BLEU, paper"] == "quoted" and status["GAN, mcts", "BLEU"] == "not run"


def test_consensus_is_compared_with_both_beams(tmp_path):
    smoke("consensus", tmp_path)
    rows = tmp_path / "seed1/rows"
    scores = {row.parent.name: json.loads(row.read_text()) for row in rows.glob("*/scores.json")}
    assert scores["over_tuned"]["bleu"] == scores["consensus"]["bleu"]
    for row, baseline in (("consensus", "beam"), ("over_tuned", "tuned")):
        assert scores[row]["against_baseline"]["chrf"]["baseline"] == scores[baseline]["chrf"]
    assert "not run" not in {cell["status"] for cell in cells(tmp_path)}
