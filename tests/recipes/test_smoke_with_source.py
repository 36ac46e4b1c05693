import pytest
from support.recipes import cells, smoke


@pytest.mark.parametrize(("name", "row"), [("squad_qg", "GCN, mcts"), ("cnndm", "SelfGAN")])
def test_the_recipe_runs_and_reports(tmp_path, name, row):
    smoke(name, tmp_path)
    status = {(cell["row"], cell["column"]): cell["status"] for cell in cells(tmp_path)}
    assert status[row, "BLEU"] == status[row, "distinct"] == "measured"
    assert status[row, "BLEU, paper"] == "quoted" and status["GAN, mcts", "BLEU"] == "not run"
