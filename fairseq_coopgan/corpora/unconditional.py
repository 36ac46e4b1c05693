"""The corpora without a source, prepared as Li et al. (2019) describe."""

import gzip
import itertools
import random
import re
from collections import Counter
from collections.abc import Iterable

from fairseq_coopgan.corpora import upstream
from fairseq_coopgan.corpora.corpus import Corpus
from fairseq_coopgan.corpora.files import Files, read_pickle
from fairseq_coopgan.data.grammar import CORPUS_ROWS, sentences
from fairseq_coopgan.data.text import read_lines, read_text, split_lines, tidy
from fairseq_coopgan.data.tokenizers import WORD_OR_MARK
from fairseq_coopgan.errors import require
from fairseq_coopgan.metrics.oracle import Oracle, shapes

PUBLISHED_ORACLE = "1095de91"  # the fingerprint of SeqGAN's
ORACLE_SIZE, ORACLE_ROWS, HELD_OUT_ROWS = 5000, 10_000, 1000
POEM_TYPES, SPEECH_TYPES, NEWS_SENTENCES = 1200, 4357, 70_000
RARE = "UNK"
NOT_COMPARABLE = "Its figures are not comparable with the paper's."


def oracle20(files: Files) -> Corpus:
    if path := files.local("oracle", "seqgan_len20.npz"):
        oracle = Oracle.load(path)
    elif files.has(upstream.ORACLE):
        arrays = read_pickle(files.get(upstream.ORACLE))
        oracle = Oracle(dict(zip(shapes(*arrays[0].shape), arrays, strict=True)))
    else:
        oracle = Oracle.seeded(ORACLE_SIZE, width=32, seed=20)
        return _oracle(oracle, 20, None, f"The length-20 oracle is seeded. {NOT_COMPARABLE}")
    is_published = oracle.fingerprint() == PUBLISHED_ORACLE
    note = "" if is_published else f"The length-20 oracle is not SeqGAN's. {NOT_COMPARABLE}"
    has_samples = files.has(upstream.ORACLE_SAMPLES)
    train = read_lines(files.get(upstream.ORACLE_SAMPLES)) if has_samples else None
    return _oracle(oracle, 20, train, note)


def oracle40(files: Files) -> Corpus:
    """LeakGAN draws this oracle at start-up, and published no parameters."""
    if not (path := files.local("oracle", "leakgan_len40.npz")):
        oracle = Oracle.seeded(ORACLE_SIZE, width=64, seed=40)
        return _oracle(oracle, 40, None, f"The length-40 oracle is seeded. {NOT_COMPARABLE}")
    samples = files.local("oracle", "real_data_len40.txt")
    note = "The paper's length-40 oracle is not published, so figures compare only roughly."
    return _oracle(Oracle.load(path), 40, read_lines(samples) if samples else None, note)


def _oracle(oracle: Oracle, length: int, train: list[str] | None, note: str) -> Corpus:
    def draw(count: int, seed: int) -> list[str]:
        return [" ".join(map(str, row)) for row in oracle.sample(count, length, seed).tolist()]

    train = train or draw(ORACLE_ROWS, seed=0)
    count = min(HELD_OUT_ROWS, len(train) // 5)
    files = {"train.txt": train, "valid.txt": draw(count, 1), "test.txt": draw(count, 2)}
    return Corpus(files, [note] * bool(note), oracle)


def poems(files: Files) -> Corpus:
    lines = read_lines(files.get(upstream.POEMS))
    rows = ([c for i, c in enumerate(line.split(), 1) if i % 6] for line in lines)  # no punctuation
    return _cut_and_split(rows, POEM_TYPES, [])


def coco(files: Files) -> Corpus:
    if path := files.local("coco_leakgan", "vocab_cotra.txt"):
        words = split_lines(read_text(path))
    else:
        words = next(x for x in read_pickle(files.get(upstream.COCO_WORDS)) if isinstance(x, list))
    stand_in = not files.has(upstream.COCO_TRAIN) and files.local(
        "coco_leakgan", "standin_train.txt"
    )
    paths = {"train.txt": stand_in or files.get(upstream.COCO_TRAIN)}
    paths["test.txt"] = files.get(upstream.COCO_TEST)
    texts = {  # the padding's word is a space
        name: [tidy(" ".join(words[int(i)] for i in line.split())) for line in read_lines(path)]
        for name, path in paths.items()
    }
    note = f"The training text is a stand-in of {len(texts['train.txt']):,} captions, not LeakGAN's"
    return Corpus(texts, [f"{note} 80,000. {NOT_COMPARABLE}"] * bool(stand_in))


def obama(files: Files) -> Corpus:
    others = (files.local("obama", name) for name in ("obama_speeches.txt", "miller_center.txt"))
    stand_ins = [] if files.has(upstream.OBAMA) else list(filter(None, others))
    lines = (line for path in stand_ins or [files.get(upstream.OBAMA)] for line in read_lines(path))
    note = f"The speeches are a stand-in for the paper's 11,092 paragraphs. {NOT_COMPARABLE}"
    rows = (WORD_OR_MARK.findall(line.lower()) for line in lines)
    return _cut_and_split(rows, SPEECH_TYPES, [note] * bool(stand_ins))


def news(files: Files) -> Corpus:
    stand_in = files.local("wmt11_news", "news.en.heldout-00000-to-00011.txt")
    if stand_in and not files.has(upstream.NEWS):
        note = f"The sentences are a stand-in from WMT11, not WMT17. {NOT_COMPARABLE}"
        return _cut_and_split(map(str.split, read_lines(stand_in)), SPEECH_TYPES, [note])
    with gzip.open(files.get(upstream.NEWS), "rt", encoding="utf-8") as file:  # it is shuffled
        rows = [WORD_OR_MARK.findall(line) for line in itertools.islice(file, NEWS_SENTENCES)]
    return _cut_and_split(rows, SPEECH_TYPES, ["The paper does not say which sentences it drew."])


def emnlp2017(files: Files) -> Corpus:
    """The news benchmark of the GCN poster."""
    has_all = files.has(upstream.EMNLP["train"])
    part = None if has_all else files.local("emnlp2017_news", "train_first12500.txt")
    texts = {
        f"{split}.txt": read_lines(part if part and split == "train" else files.get(file))
        for split, file in upstream.EMNLP.items()
    }
    note = f"EMNLP2017 News has only its first 12,500 training sentences. {NOT_COMPARABLE}"
    return Corpus(texts, [note] * bool(part))


def grammar(_: Files) -> Corpus:
    return Corpus({"train.txt": sentences(CORPUS_ROWS)})


def _cut_and_split(rows: Iterable[list[str]], types: int, notes: list[str]) -> Corpus:
    """Drops repeats, keeps `types` symbols with RARE for the rest, and splits 60/20/20."""
    distinct = {re.sub(r"\W", "", "".join(row).lower()): row for row in rows}
    kept = [row for key, row in distinct.items() if key]
    require(len(kept) >= 10, f"the corpus has only {len(kept)} different lines")
    common = dict(Counter(itertools.chain.from_iterable(kept)).most_common(types - 1))
    texts = (" ".join(word if word in common else RARE for word in row) for row in kept)
    lines = list(dict.fromkeys(texts))
    random.Random(1).shuffle(lines)
    fifth = len(lines) // 5
    parts = {"train": lines[2 * fifth :], "valid": lines[:fifth], "test": lines[fifth : 2 * fifth]}
    share = sum(line.split().count(RARE) for line in lines) / sum(map(len, kept))
    note = f"{share:.1%} of the tokens are rare and became {RARE}, which BLEU counts as a word."
    return Corpus({f"{split}.txt": part for split, part in parts.items()}, [*notes, note])
