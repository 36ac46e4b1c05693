"""`coopgan corpus`. Downloads come from a server on loopback."""

import fractions
import functools
import hashlib
import http.server
import json
import pickle
import threading
from collections import Counter

import pytest

from fairseq_coopgan.cli.main import main
from fairseq_coopgan.corpora import generated, upstream
from fairseq_coopgan.corpora.files import read_pickle
from fairseq_coopgan.data.text import read_lines
from fairseq_coopgan.errors import UserError


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Its URL, and the served copy of the poems, which becomes the published one."""
    poems = tmp_path / "site" / upstream.POEMS.url.removeprefix("https://")
    poems.parent.mkdir(parents=True)
    generated.WRITERS["poems"](poems.parent)
    checksum = hashlib.sha256(poems.read_bytes()).hexdigest()
    monkeypatch.setattr(upstream, "POEMS", upstream.POEMS._replace(sha256=checksum))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", poems
        server.shutdown()


def fetch(tmp_path, url, out):
    flags = ["--mirror", url, "--cache", f"{tmp_path}/cache", "--out", f"{tmp_path}/{out}"]
    return main(["corpus", "poems", *flags])


def test_a_download_is_checked_prepared_and_kept(tmp_path, mirror):
    url, poems = mirror
    assert fetch(tmp_path, url, "first") == 0
    splits = [read_lines(tmp_path / f"first/{name}.txt") for name in ("train", "valid", "test")]
    assert list(map(len, splits)) == [120, 40, 40]
    assert {len(line.split()) for split in splits for line in split} == {20}
    poems.unlink()
    assert fetch(tmp_path, url, "second") == 0
    assert read_lines(tmp_path / "second/train.txt") == splits[0]


@pytest.mark.parametrize(("is_there", "message"), [(True, "checksum"), (False, "cannot download")])
def test_a_changed_or_missing_download_leaves_nothing(tmp_path, mirror, capsys, is_there, message):
    url, poems = mirror
    poems.write_text("something else") if is_there else poems.unlink()
    assert fetch(tmp_path, url, "out") == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "out").exists() and not list((tmp_path / "cache").rglob("*.txt"))


def test_a_file_that_the_data_folder_lacks_is_named(tmp_path, capsys):
    assert main(["corpus", "obama", "--data", str(tmp_path), "--out", f"{tmp_path}/out"]) == 1
    assert "obama/input.txt" in capsys.readouterr().err


def test_pickles_may_hold_only_plain_data(tmp_path):
    (tmp_path / "p.pkl").write_bytes(pickle.dumps([fractions.Fraction(1, 2)]))
    with pytest.raises(UserError, match="Fraction, which is unsafe"):
        read_pickle(tmp_path / "p.pkl")


def made(name, corpora, out):
    assert main(["corpus", name, "--data", str(corpora), "--out", str(out)]) == 0
    return " ".join(json.loads((out / "notes.json").read_text()))


def test_coco_is_decoded_as_published_and_its_stand_in_is_named(corpora, tmp_path):
    assert "stand-in" in made("coco", corpora, tmp_path / "out")
    expected = read_lines(corpora / "coco_leakgan/realtest_coco.words.txt.xz")
    assert read_lines(tmp_path / "out/test.txt") == expected


@pytest.mark.parametrize(("name", "types"), [("poems", 1200), ("obama", 4357)])
def test_splits_share_no_line_and_have_the_papers_vocabulary(corpora, tmp_path, name, types):
    made(name, corpora, tmp_path / "out")
    train, valid, test = (read_lines(tmp_path / f"out/{s}.txt") for s in ("train", "valid", "test"))
    assert len(Counter(" ".join(train + valid + test).split())) == types
    assert len(train) / len(test) == pytest.approx(3, abs=0.01) and not set(train) & set(test)
