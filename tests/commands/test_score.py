import json
import subprocess
import sys
import unicodedata

import pytest
from support.commands import write

from fairseq_coopgan.cli.main import main
from fairseq_coopgan.data import grammar

LINES = grammar.sentences(30)


def score(capsys, *arguments):
    assert main(["score", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_keys_and_values_without_a_source(tmp_path, capsys):
    samples, references = write(tmp_path / "s", LINES[:4] * 2), write(tmp_path / "r", LINES)
    found = score(
        capsys, samples, "--refs", references, "--train", write(tmp_path / "t", LINES[3:])
    )
    assert "samples:8|refs:30|tok:space|smooth:none" in found.pop("signature")
    ones = {f"{kind}{n}": 1 for kind in ("bleu", "self_bleu") for n in (2, 3, 4, 5)}
    assert found == {**ones, "distinct": 0.5, "copied": 0.25}


def test_references_as_people_save_them_score_the_same(tmp_path, capsys):
    samples = write(tmp_path / "s", [line.replace("the", "a") for line in LINES])
    (tmp_path / "w").write_bytes(("\ufeff" + " \r\n\r\n".join(LINES)).encode())
    write(tmp_path / "j.jsonl", [json.dumps({"text": line}) for line in LINES])
    write(tmp_path / "e.csv", ["My data;", ";", " Text ;n", *(f"{line};1" for line in LINES), ";"])
    write(tmp_path / "t.tsv", ["n\tTEXT\r", *(f"1\t{line}\r" for line in LINES)])
    for mode in ([], ["--paired"]):
        clean = score(capsys, samples, "--refs", write(tmp_path / "r", LINES), *mode)
        assert score(capsys, samples, "--refs", tmp_path / "w", *mode) == clean
        for name in ("j.jsonl", "e.csv", "t.tsv"):
            assert (
                score(capsys, samples, "--refs", tmp_path / name, "--target", "{text}", *mode)
                == clean
            )


def test_accents_match_however_they_are_encoded(tmp_path, capsys):
    samples = write(tmp_path / "s", ["un caf\xe9 tr\xe8s noir", "\xe0 l'\xe9cole d'en face"])
    references = write(tmp_path / "r", [unicodedata.normalize("NFD", samples.read_text())])
    assert score(capsys, samples, "--refs", references)["bleu4"] == 1
    assert score(capsys, references, "--refs", samples, "--paired")["bleu"] == pytest.approx(100)


def test_utf_16_is_refused_by_name(tmp_path, capsys):
    (tmp_path / "r").write_text("\n".join(LINES), encoding="utf-16")
    assert main(["score", str(write(tmp_path / "s", LINES)), "--refs", str(tmp_path / "r")]) == 1
    assert "save the file as UTF-8" in capsys.readouterr().err


def test_paired_scores_against_a_baseline(tmp_path, capsys):
    references, worse = write(tmp_path / "r", LINES), write(tmp_path / "b", ["", *LINES[:0:-1]])
    arguments = [references, "--refs", references, "--paired", "--baseline", worse]
    found = score(capsys, *arguments)
    for name in ("bleu", "chrf", "rouge1", "rouge2", "rougeL", "rougeLsum"):
        assert found[name] == pytest.approx(100)
        assert found["against_baseline"][name]["p_ttest"] < 0.001
    main(["score", *map(str, arguments)])
    assert "rougeLsum" in capsys.readouterr().out


def test_files_that_do_not_pair_up_are_refused(tmp_path, capsys):
    files = [str(write(tmp_path / "s", LINES[1:])), "--refs", str(write(tmp_path / "r", LINES))]
    assert main(["score", *files, "--paired"]) == 1
    assert "29 lines" in capsys.readouterr().err


@pytest.mark.parametrize("mode", [[], ["--paired"]])
def test_score_imports_neither_fairseq_nor_torch(tmp_path, mode):
    path = str(write(tmp_path / "r", LINES))
    code = "import sys; from fairseq_coopgan.cli.main import main; assert not main(sys.argv[1:]); "
    code += "assert not {'fairseq', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code, "score", path, "--refs", path, *mode], check=True)
