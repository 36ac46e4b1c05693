"""Small made-up files in each corpus's upstream format, to try a recipe without a download."""

import gzip
import json
import pickle
import random
from collections.abc import Callable
from pathlib import Path

import numpy as np

from fairseq_coopgan.corpora import upstream
from fairseq_coopgan.data import grammar
from fairseq_coopgan.data.text import write_lines
from fairseq_coopgan.metrics.oracle import Oracle

ROWS = 200
LINES = grammar.sentences(ROWS)
WORDS = sorted({word for line in LINES for word in line.split()})


def _oracles(folder: Path) -> None:
    short, long = Oracle.seeded(50, 8, seed=1), Oracle.seeded(50, 8, seed=2)
    (folder / upstream.ORACLE.name).write_bytes(pickle.dumps(list(short.arrays.values()), 2))
    np.savetxt(folder / upstream.ORACLE_SAMPLES.name, short.sample(ROWS, 20, seed=0), "%d")
    np.savez(folder / "leakgan_len40.npz", **long.arrays)  # type: ignore[arg-type]
    np.savetxt(folder / "real_data_len40.txt", long.sample(ROWS, 40, seed=0), "%d")


def _poems(folder: Path) -> None:
    rng = random.Random(1)
    verses = ([*rng.choices("山水风月花鸟云天江雪", k=5), mark] for mark in "，。，。" * ROWS)
    poems = zip(*[map(" ".join, verses)] * 4, strict=True)
    write_lines(folder / upstream.POEMS.name, (" ".join(poem) + " " for poem in poems))


def _coco(folder: Path) -> None:
    words = [*WORDS, " "]
    ids = {word: i for i, word in enumerate(words)}
    (folder / upstream.COCO_WORDS.name).write_bytes(pickle.dumps((words, ids), 2))
    rows = [[ids[word] for word in (line.split() + [" "] * 32)[:32]] for line in LINES]
    np.savetxt(folder / upstream.COCO_TRAIN.name, rows[40:], "%d")
    np.savetxt(folder / upstream.COCO_TEST.name, rows[:40], "%d")


def _obama(folder: Path) -> None:
    write_lines(folder / upstream.OBAMA.name, (f"{line.capitalize()}\n" for line in LINES))


def _news(folder: Path) -> None:
    (folder / upstream.NEWS.name).write_bytes(gzip.compress("\n".join(LINES).encode()))
    for start, file in enumerate(upstream.EMNLP.values()):
        write_lines(folder / file.name, LINES[start::3])


def _squad(folder: Path) -> None:
    for file, lines in ((upstream.SQUAD_TRAIN, LINES[20:]), (upstream.SQUAD_DEV, LINES[:20])):
        paragraphs = []
        for line in lines:
            words = line.split()
            answer = {"text": words[-2], "answer_start": line.rindex(words[-2])}
            question = {"id": line, "question": " ".join(words[:-2]), "answers": [answer]}
            paragraphs.append({"context": line, "qas": [question]})
        data = {"version": "1.1", "data": [{"title": "grammar", "paragraphs": paragraphs}]}
        write_lines(folder / file.name, [json.dumps(data)])


def _cnndm(folder: Path) -> None:
    from pyarrow import parquet, table

    for number, file in enumerate(file for parts in upstream.CNNDM.values() for file in parts):
        lines = LINES[number::10]
        articles = [f"{line} {other}" for line, other in zip(lines, lines[::-1], strict=True)]
        columns = {"article": articles, "highlights": lines, "id": lines}
        parquet.write_table(table(columns), folder / file.name)


WRITERS: dict[str, Callable[[Path], None]] = {
    "oracle20": _oracles,
    "oracle40": _oracles,
    "poems": _poems,
    "coco": _coco,
    "obama": _obama,
    "news": _news,
    "emnlp2017": _news,
    "squad": _squad,
    "cnndm": _cnndm,
}


def write_tiny_t5(folder: Path) -> None:
    """Random weights, and the grammar's words."""
    import tokenizers
    import torch
    import transformers

    ids = {word: i for i, word in enumerate(["<pad>", "</s>", "<unk>", *WORDS])}
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel(ids, "<unk>"))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        "$A </s>", None, [("</s>", 1)]
    )
    specials = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **specials).save_pretrained(
        folder
    )
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2}
    config = transformers.T5Config(vocab_size=len(ids), decoder_start_token_id=0, **sizes)
    torch.manual_seed(0)
    transformers.T5ForConditionalGeneration(config).save_pretrained(folder)
