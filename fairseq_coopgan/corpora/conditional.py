"""The corpora with a source. With `every`, only each n-th test row is kept."""

import itertools
import json
from pathlib import Path
from typing import Any

from fairseq_coopgan.corpora import upstream
from fairseq_coopgan.corpora.corpus import Corpus
from fairseq_coopgan.corpora.files import Files
from fairseq_coopgan.corpora.unconditional import NOT_COMPARABLE
from fairseq_coopgan.data.records import read_records
from fairseq_coopgan.data.text import read_text
from fairseq_coopgan.errors import UserError

FIELDS = ["article", "highlights"]


def squad(files: Files, every: int) -> Corpus:
    """The official test set is hidden, so the dev set takes its place."""
    stand_in = not files.has(upstream.SQUAD_TRAIN) and files.local("squad", "du_test-v1.1.json")
    test, number = _json(files.get(upstream.SQUAD_DEV)), itertools.count()
    for paragraph in (p for article in test["data"] for p in article["paragraphs"]):
        paragraph["qas"] = [question for question in paragraph["qas"] if next(number) % every == 0]
    train = _json(stand_in or files.get(upstream.SQUAD_TRAIN))
    notes = ["The poster does not give its split; the test set here is SQuAD's dev set."]
    if stand_in:
        notes.append(f"Du et al.'s test set stands in for the training set. {NOT_COMPARABLE}")
    texts = {"train.json": [json.dumps(train)], "test.json": [json.dumps(test)]}
    return Corpus(texts, notes + _thinned(every))


def cnndm(files: Files, every: int) -> Corpus:
    names = ("cnn_train_articles.json", "cnn_train_human_responses.json")
    articles, highlights = (files.local("cnn_dailymail", name) for name in names)
    held_out = files.local("cnn_dailymail", "cnn_dailymail_validation_subset.csv")
    if articles and highlights and held_out and not files.has(upstream.CNNDM["train"][0]):
        summaries = _json(highlights)
        rows = [
            [record.fields[name] for name in FIELDS]
            for record in read_records(held_out, set(FIELDS))
        ]
        splits = {"train": [[text, summaries[key]] for key, text in _json(articles).items()]}
        splits |= {"valid": rows[: len(rows) // 2], "test": rows[len(rows) // 2 :]}
        note = f"A stand-in of {len(splits['train']):,} CNN stories, tested on validation stories."
        notes = [f"{note} {NOT_COMPARABLE}"]
    else:
        splits = {
            split: [row for file in parts for row in _parquet(files.get(file))]
            for split, parts in upstream.CNNDM.items()
        }
        notes = []
    splits["test"] = splits["test"][::every]
    texts = {
        f"{split}.jsonl": [json.dumps(dict(zip(FIELDS, row, strict=True))) for row in rows]
        for split, rows in splits.items()
    }
    return Corpus(texts, notes + _thinned(every))


def _thinned(every: int) -> list[str]:
    return [f"One test row in {every} is used."] * (every > 1)


def _json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise UserError(f"{path} is not JSON ({error})") from None


def _parquet(path: Path) -> list[list[str]]:
    try:
        from pyarrow import parquet
    except ImportError:
        raise UserError(f"{path} needs pyarrow: pip install 'fairseq_coopgan[recipes]'") from None
    return [[row[name] for name in FIELDS] for row in parquet.read_table(path).to_pylist()]
