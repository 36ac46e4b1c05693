import pytest
from support.recipes import cells, smoke


@pytest.mark.parametrize(
    ("name", "row", "column"),
    [
        ("oracle", "MLE cooled to the best's diversity", "NLL_oracle"),
        ("poems", "SeqGAN", "BLEU-2"),
        ("coco", "SMC on the odds", "BLEU-4"),
        ("grammar", "MLE", "ungrammatical"),
        ("obama", "JSD, last", "BLEU-4"),
        ("news", "GCN, nucleus", "BLEU-4"),
    ],
)
def test_the_recipe_runs_and_reports(tmp_path, name, row, column):
    smoke(name, tmp_path)
    measured = {(c["row"], c["column"]) for c in cells(tmp_path) if c["status"] == "measured"}
    assert {(row, column), (row, "copied"), (row, "seconds")} <= measured
    assert "made up" in (tmp_path / "report/report.md").read_text()
