"""What all recipes share, and the report."""

import csv
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser

import pytest
from support.checkpoints import changed, read, weights
from support.commands import refusal, run
from support.rank import free_port
from support.recipes import attempt, cells, smoke


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    out = tmp_path_factory.mktemp("with space")
    assert smoke("poems", out, "--only mle") == ["../poems", "../bin", "mle", "rows/mle"]
    return out


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "out")


def test_only_unfinished_stages_run(out):
    assert smoke("poems", out, "--only mle") == []
    before = weights(out / "seed1/mle")
    for stage in ("mle", "rows/mle"):  # as if interrupted
        (out / f"seed1/{stage}.done").unlink()
    assert smoke("poems", out, "--only mle") == ["mle", "rows/mle"]
    assert not changed(before, weights(out / "seed1/mle"))


def test_seeds_are_averaged(out):
    assert smoke("poems", out, "--only mle --seed 2") == ["mle", "rows/mle"]
    scores = [
        json.loads((out / f"seed{n}/rows/mle/sweep.json").read_text())[1]["bleu4"] for n in (1, 2)
    ]
    [cell] = [c for c in cells(out) if (c["row"], c["column"]) == ("MLE", "BLEU-4")]
    assert scores[0] != scores[1] and float(cell["value"]) == pytest.approx(sum(scores) / 2)
    assert " ± " in (out / "report/report.md").read_text().split("| MLE |")[1]


def test_two_nodes_train_together(tmp_path):
    flags = f"--only mle --nodes 2 --master 127.0.0.1:{free_port()} --node-rank"
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda rank: smoke("poems", tmp_path, f"{flags} {rank}"), (0, 1))
    assert "rows/mle" in first and not second
    cfg = read(tmp_path / "seed1/mle")["cfg"]
    assert cfg["distributed_training"]["distributed_world_size"] == 2
    assert cfg["dataset"]["batch_size"] == 32


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("poems", "--only nothing", "no such row"),
        ("poems", "--scale cpu", "another recipe, scale"),
        ("coco", "", "another recipe, scale"),
        ("poems", "--workers 0", "whole numbers"),
        ("poems", "--data nowhere", "no such folder"),
    ],
)
def test_mistakes_are_refused(out, name, flags, message):
    result = attempt(name, out, flags)
    assert result.returncode and message in result.stderr


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_samples_stay_text_and_the_page_stands_alone(out):
    texts, path = (
        ["<script>alert(1)</script> &amp;", "=SUM(A1)", "-2"],
        out / "seed1/rows/mle/sweep.json",
    )
    path.write_text(json.dumps([{**p, "examples": texts} for p in json.loads(path.read_text())]))
    run("coopgan report . --out again", out)
    page = Page(out / "again/report.html")
    assert set(texts) <= set(page.texts) and "script" not in page.tags
    assert "img" in page.tags and all(link.startswith("data:") for link in page.links)
    with (out / "again/samples.csv").open(encoding="utf-8") as file:
        assert [row["text"] for row in csv.DictReader(file)] == [texts[0], "'=SUM(A1)", "'-2"]
    assert (
        "SUM" not in (out / "again/report.md").read_text() + (out / "again/results.csv").read_text()
    )


def test_another_folder_is_refused(tmp_path):
    assert "not the --out of a recipe" in refusal("coopgan report .", tmp_path)
