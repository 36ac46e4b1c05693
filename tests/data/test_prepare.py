import csv
import gzip
import io
import json
import lzma
import re

import pytest
from fairseq.data import Dictionary, data_utils
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.commands import write

from fairseq_coopgan.cli.main import main
from fairseq_coopgan.data import grammar
from fairseq_coopgan.data.examples import Layout
from fairseq_coopgan.data.folder import Folder
from fairseq_coopgan.data.templates import Template
from fairseq_coopgan.data.text import tidy

PAIRS = [(f"question {i}, {{braces}} </s>", f'an "answer"; number {i}') for i in range(6)]
FIELDS = ["--source", "{in}", "--target", "{out}"]


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def prepare(*arguments, out="bin"):
    return main(["prepare", *map(str, arguments), "--out", out])


def rows(path, split, side=1):
    """Read back by fairseq."""
    folder = Folder.open(path)
    vocabulary = folder.vocabularies()[1]
    dataset = data_utils.load_indexed_dataset(str(folder.prefix(split, side)))
    return [vocabulary.decode(dataset[i].tolist()) for i in range(len(dataset))]


def everywhere(*files):
    return [word for split in ("train", "valid", "test") for word in (f"--{split}", *files)]


def report(capsys):
    lines = [re.split(r"\s{2,}", line) for line in capsys.readouterr().out.splitlines()]
    return {line[0]: line[1:] for line in lines}


def table(delimiter=",", header=("in", "out"), pairs=PAIRS, before=""):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([header, *pairs])
    return before + text.getvalue()


def json_lines(pairs=PAIRS):
    return "".join(json.dumps({"in": a, "out": b}, ensure_ascii=False) + "\n" for a, b in pairs)


@pytest.mark.parametrize("tokenizer", ["space", "word", "char", "spm"])
def test_the_folder_is_an_ordinary_fairseq_one(tmp_path, tokenizer):
    lines = [*grammar.sentences(50), "Text with <unk>, <pad> </s> and 猫 <s>"]
    assert prepare(*everywhere(write(tmp_path / "t", lines)), "--tokenizer", tokenizer) == 0
    assert rows(tmp_path / "bin", "test") == lines
    assert (
        Dictionary.load("bin/dict.txt").symbols
        == Folder.open(tmp_path / "bin").vocabularies()[1].symbols
    )


def test_the_report_counts(tmp_path, capsys):
    train = write(tmp_path / "train", ["a b", "", "a b", "b c", "a " * 5000])
    test = write(tmp_path / "test", ["b c", "a x", "c " * 5000])
    prepare("--train", train, "--valid", train, "--test", test, "--max-length", 5)
    found = report(capsys)
    assert found["lines kept"] == ["3", "4", "3"]
    assert found["blank, left out"] == found["repeated"] == ["1", "1", "0"]
    assert found["too long (train: left out; else cut)"] == ["1", "1", "1"]
    assert found["tokens cut"] == ["0", "4,996", "4,996"]
    assert found["shared with an earlier split"] == ["0", "3", "1"]
    assert found["unknown-word rate"][2] == "12.50%"
    assert (tmp_path / "bin/references/test.txt").read_text().split("\n")[1] == "a x"


def test_carved_splits_share_no_source(tmp_path):
    sources = write(tmp_path / "x", [f"s{i // 3}" for i in range(300)])
    prepare("--train", sources, write(tmp_path / "y", [f"t{i}" for i in range(300)]))
    parts = [
        (tmp_path / f"bin/references/{s}.txt").read_text().split()
        for s in ("train", "valid", "test")
    ]
    assert [len(part) for part in parts] == [270, 15, 15]
    assert sum(len({int(t[1:]) // 3 for t in part}) for part in parts) == 100


BROKEN_UP = [
    (a.replace(" ", c, 1), b) for (a, b), c in zip(PAIRS, "\r\n\u2028\x85\t\xa0", strict=True)
]
SAVED_AS = {
    "clean.jsonl": json_lines(),
    "windows.jsonl": "\ufeff" + json_lines().replace("\n", " \r\n\r\n").rstrip(),
    "breaks.jsonl": json_lines(BROKEN_UP),
    "lines.json": json_lines(),
    "list.json": json.dumps([{"in": a, "out": b} for a, b in PAIRS], indent=1),
    "clean.csv": table(),
    "breaks.csv": table(pairs=BROKEN_UP),
    "excel.CSV": "\ufeff" + table(";", (" In", "OUT "), before="My data;\r\n;\r\n") + ";\r\n",
    "quoted.tsv": table("\t"),
    "raw.tsv": "in\tout\n" + "".join(f"{a}\t{b}\n" for a, b in PAIRS),
    "packed.csv.gz": gzip.compress(table().encode()),
    "packed.jsonl.xz": lzma.compress(json_lines().encode()),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_files_as_people_save_them_give_the_same_pairs(tmp_path, name):
    content = SAVED_AS[name]
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    assert prepare(*everywhere(name), *FIELDS) == 0
    assert (
        list(zip(*(rows(tmp_path / "bin", "test", side) for side in (0, 1)), strict=True)) == PAIRS
    )


def test_parallel_text_as_people_save_it_gives_the_same_pairs(tmp_path):
    sources = [a.replace("\n", " ") for a, _ in BROKEN_UP]
    (tmp_path / "x").write_bytes(("\ufeff\r\n" + "  \r\n".join(sources)).encode())
    write(tmp_path / "y", ["", *(b for _, b in PAIRS), "", ""])
    assert prepare(*everywhere("x", "y")) == 0
    assert (
        list(zip(*(rows(tmp_path / "bin", "test", side) for side in (0, 1)), strict=True)) == PAIRS
    )


TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1).filter(tidy)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=4), st.sampled_from([",", ";", "\t", None])
)
def test_any_text_survives_a_table_or_json(tmp_path, pairs, delimiter):
    path = tmp_path / {None: "a.jsonl", "\t": "a.tsv"}.get(delimiter, "a.csv")
    path.write_bytes((table(delimiter, pairs=pairs) if delimiter else json_lines(pairs)).encode())
    examples = Layout(True, Template("{in}"), [Template("{out}")]).read([path])
    assert examples.rows() == [(tidy(a), tidy(b)) for a, b in pairs]


@pytest.mark.parametrize(
    ("files", "flags", "message"),
    [
        ({"t.txt": b"ok\n" * 6 + b"caf\xe9\n"}, [], "t.txt, line 7: not UTF-8"),
        ({"t.txt": "text\n".encode("utf-16")}, [], "t.txt, line 1: not UTF-8"),
        ({"t.txt": "text\n".encode("utf-16-le")}, [], "t.txt, line 1: holds a NUL"),
        ({"t.txt": b""}, [], "at least 3 lines"),
        ({"t.txt": b"one line\n"}, [], "at least 3 are needed"),
        ({"t.gz": gzip.compress(b"a\n" * 9)[:-6]}, [], "t.gz: Compressed file ended"),
        ({"x": b"a\nb\nc\n", "y": b"a\nb\n"}, [], "x has 3 lines, y has 2 lines"),
        ({"t.jsonl": json_lines().encode() + b'{"in": "a"}\n'}, FIELDS, "line 7: no field 'out'"),
        ({"t.jsonl": json_lines().encode() + b'{"in": \n'}, FIELDS, "line 7: not JSON"),
        ({"t.jsonl": b'{"in": "a", "out": {"b": 1}}'}, FIELDS, "'out' is not text"),
        ({"t.jsonl": json_lines().encode()}, [], "--target"),
        ({"t.csv": b"in,out\na,b\na,b,c\n"}, FIELDS, "line 3: 3 fields"),
        ({"t.csv": b'in,out\na,"b\nc,d\n'}, FIELDS, "broken quoting"),
        ({"t.csv": b"a,b\nc,d\n"}, FIELDS, "no header names"),
    ],
)
def test_bad_input_names_the_cause_and_leaves_nothing(tmp_path, capsys, files, flags, message):
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    assert prepare("--train", *files, *flags) == 1
    assert message in capsys.readouterr().err
    assert {path.name for path in tmp_path.iterdir()} == set(files)


def test_an_earlier_folder_is_replaced_only_whole_and_only_if_all_of_it_is_ours(
    tmp_path, monkeypatch
):
    old, new = write(tmp_path / "old", "abc"), write(tmp_path / "new", "xyz")
    prepare(*everywhere(old))
    with monkeypatch.context() as patch:
        patch.setattr(Folder, "write_references", lambda *_: open("/dev/full", "wb", 0).write(b"x"))  # noqa: SIM115
        assert prepare(*everywhere(new)) == 1
    assert rows(tmp_path / "bin", "train") == list("abc")
    assert prepare(*everywhere(new)) == 0
    assert rows(tmp_path / "bin", "train") == list("xyz")
    write(tmp_path / "bin" / "notes.txt", ["mine"])
    assert prepare(*everywhere(old)) == 1
    assert {path.name for path in tmp_path.iterdir()} == {"old", "new", "bin"}


def test_several_references_and_test_rows_without_a_target(tmp_path):
    records = [{"in": "a", "out": {"text": ["x", "y z"]}}, {"in": "b", "out": {"text": ["w"]}}]
    full, bare = (
        write(tmp_path / "f.jsonl", map(json.dumps, records)),
        write(tmp_path / "b.csv", ["in", "a", "b"]),
    )
    assert prepare("--train", full, "--valid", full, "--test", bare, *FIELDS[:3], "{out.text}") == 0
    folder = Folder.open(tmp_path / "bin")
    assert rows(folder.path, "train") == ["x", "y z", "w"]
    assert folder.references("valid") == [["x", "w"], ["y z", ""]]
    assert rows(folder.path, "test", side=0) == ["a", "b"] and not folder.references("test")


@pytest.mark.parametrize("position", [0, 3, 150, 299])
def test_a_squad_paragraph_is_cut_around_the_answer(tmp_path, capsys, position):
    context = " ".join(f"w{i}." for i in range(300))
    answer = {"text": f"w{position}", "answer_start": context.index(f"w{position}.")}
    paragraph = {
        "context": context,
        "qas": [{"id": "1", "question": "Which?", "answers": [answer]}],
    }
    write(tmp_path / "s.json", [json.dumps({"data": [{"title": "T", "paragraphs": [paragraph]}]})])
    templates = ["--source", "{context} ask", "--target", "{question}"]
    prepare(*everywhere("s.json"), *templates, "--max-source-length", 20)
    [source] = rows(tmp_path / "bin", "test", side=0)
    assert (
        f"w{position}." in source.split() and source.endswith(" ask") and len(source.split()) == 10
    )
    assert report(capsys)["sources cut"] == ["1"] * 3


def test_like_reuses_a_vocabulary(tmp_path):
    prepare(*everywhere(write(tmp_path / "old", ["a b", "c"])))
    prepare(*everywhere(write(tmp_path / "new", ["c d"])), "--like", "bin", out="again")
    assert rows(tmp_path / "again", "train") == ["c <unk>"]
