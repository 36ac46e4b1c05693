"""From the user's files to a data folder."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fairseq_coopgan.atomic import published
from fairseq_coopgan.data.examples import Examples, Layout
from fairseq_coopgan.data.folder import MANIFEST, OWN_LANGUAGES, Folder
from fairseq_coopgan.data.hub import hub_vocabulary
from fairseq_coopgan.data.numbering import Numbered, Numbering
from fairseq_coopgan.data.splits import carve, without_blanks
from fairseq_coopgan.data.tokenizers import SPECIALS, TOKENIZERS, SentencePieceTokenizer, Tokenizer
from fairseq_coopgan.data.vocabulary import Vocabulary
from fairseq_coopgan.data.windows import fit_around_answers
from fairseq_coopgan.errors import UserError, require

SPLITS = ("train", "valid", "test")
MAX_LENGTH = 16_384
WORD_VOCABULARY, PIECE_VOCABULARY = 50_000, 8_000
LINES_AT_ONCE = 20_000


@dataclass(frozen=True)
class Settings:
    """Lengths count tokens, EOS included."""

    tokenizer: str = "word"
    vocab_size: int | None = None
    min_count: int = 1
    max_length: int = 256
    max_source_length: int = 512
    seed: int = 1
    like: Path | None = None  # a data folder whose tokenizer and vocabulary are reused
    fixed_length: int | None = None  # without EOS

    def __post_init__(self) -> None:
        is_hub = self.tokenizer.startswith("hf:")
        require(
            is_hub or self.tokenizer in ("space", "word", "char", "spm"),
            f"--tokenizer {self.tokenizer}: choose space, word, char, spm or hf:NAME",
        )
        require(
            not (is_hub or self.like) or (self.vocab_size is None and self.min_count == 1),
            "hf: and --like bring their own vocabulary; drop --vocab-size and --min-count",
        )
        require(
            self.fixed_length is None or 0 < self.fixed_length < MAX_LENGTH,
            f"--fixed-length must be from 1 to {MAX_LENGTH - 1}",
        )
        require(self.vocab_size is None or self.vocab_size > 4, "--vocab-size must be at least 5")
        require(
            all(2 <= n <= MAX_LENGTH for n in (self.max_length, self.max_source_length)),
            f"--max-length and --max-source-length must be from 2 to {MAX_LENGTH}",
        )


@dataclass
class SplitReport:
    kept: int = 0
    blank: int = 0
    repeated: int = 0
    too_long: int = 0  # targets: dropped from train, cut elsewhere
    sources_cut: int = 0
    tokens_cut: int = 0
    shared: int = 0  # rows that an earlier split has too
    unknown_rate: float = 0.0


@dataclass
class _Split:
    examples: Examples
    report: SplitReport
    sides: dict[int, Numbered] = field(default_factory=dict)  # 0: source, 1: target


@dataclass(frozen=True)
class Report:
    splits: dict[str, SplitReport]
    vocabulary_size: int


def prepare(
    files: dict[str, Sequence[Path]], layout: Layout, settings: Settings, out: Path
) -> Report:
    """`files` maps `train`, and perhaps `valid` and `test`, to their paths."""
    _check_destination(out, [path for paths in files.values() for path in paths])
    splits = _read(files, layout, settings.seed)
    vocabulary = _given_vocabulary(settings)
    tokenizer = vocabulary.tokenizer if vocabulary else _tokenizer(splits["train"], settings)
    if length := settings.fixed_length or (vocabulary and vocabulary.fixed_length):
        settings = replace(settings, fixed_length=length, max_length=length + 1)
    numbering = Numbering()
    for name, split in splits.items():
        _tokenize(split, name, layout, tokenizer, numbering, settings)
    symbols = list(numbering.numbers)
    seen = np.concatenate([side.ids for side in splits["train"].sides.values()])
    counts = dict(zip(symbols, np.bincount(seen, minlength=len(symbols)).tolist(), strict=True))
    vocabulary = vocabulary or _commonest(counts, tokenizer, settings)
    vocabulary.fixed_length = settings.fixed_length
    final_ids = np.array([vocabulary.ids.get(symbol, vocabulary.unk) for symbol in symbols])
    if settings.fixed_length:
        _refuse_unknown_targets(splits, symbols, final_ids == vocabulary.unk)
    _count_repeats(splits)

    with published(out) as draft:
        draft.mkdir()
        folder = Folder(draft, OWN_LANGUAGES if layout.has_source else None)
        folder.write_vocabulary(vocabulary, [counts.get(s, 0) for s in vocabulary.symbols])
        for name, split in splits.items():
            sides = {s: Numbered(final_ids[ids], sizes) for s, (ids, sizes) in split.sides.items()}
            unknown = sum(int((side.ids == vocabulary.unk).sum()) for side in sides.values())
            split.report.unknown_rate = unknown / max(1, sum(len(s.ids) for s in sides.values()))
            for number, side in sides.items():
                folder.write_ids(name, number, *side.append(vocabulary.eos))
            if 1 in sides:
                folder.write_references(name, split.examples.references)
    return Report({name: split.report for name, split in splits.items()}, len(vocabulary))


def _check_destination(out: Path, inputs: list[Path]) -> None:
    """An earlier result is replaced, but nothing else is ever deleted."""
    if not out.exists():
        return
    require(out.is_dir(), f"--out {out} is a file")
    ours = {out / MANIFEST, out / "references"}
    if (out / MANIFEST).exists():
        patterns = [f"{s}*.{end}" for s in SPLITS for end in ("bin", "idx")]
        patterns += ["dict*.txt", *(f"references/{split}*.txt" for split in SPLITS)]
        ours.update(path for pattern in patterns for path in out.glob(pattern))
    other = next((path for path in out.rglob("*") if path not in ours), None)
    require(other is None, f"--out {out} holds {other}, which would be lost; name a new folder")
    require(
        not any(path.resolve().is_relative_to(out.resolve()) for path in inputs),
        f"--out {out} holds the input; name a new folder",
    )


def _read(files: dict[str, Sequence[Path]], layout: Layout, seed: int) -> dict[str, _Split]:
    examples, blanks = {}, {}
    for name, paths in files.items():
        everything = layout.read(paths, needs_target=name != "test" or not layout.has_source)
        examples[name] = without_blanks(everything, name)
        blanks[name] = len(everything) - len(examples[name])
        require(
            len(examples[name]),
            f"{paths[0]} holds no text; --train needs at least 3 lines, the other splits 1",
        )
    examples |= carve(examples["train"], [name for name in SPLITS if name not in files], seed)
    examples["train"] = examples["train"].one_reference_a_row()
    return {name: _Split(examples[name], SplitReport(blank=blanks.get(name, 0))) for name in SPLITS}


def _given_vocabulary(settings: Settings) -> Vocabulary | None:
    if settings.like is None:
        name = settings.tokenizer.removeprefix("hf:")
        return None if name == settings.tokenizer else hub_vocabulary(name)
    source, target = Folder.open(settings.like).vocabularies()
    require(
        source is None or source.symbols == target.symbols,
        f"--like {settings.like} has two dictionaries; use fairseq-preprocess --srcdict --tgtdict",
    )
    return target


def _tokenizer(train: _Split, settings: Settings) -> Tokenizer:
    if settings.tokenizer != "spm":
        return TOKENIZERS[settings.tokenizer]()
    texts = train.examples.targets + (train.examples.sources or [])
    return SentencePieceTokenizer.train(texts, settings.vocab_size or PIECE_VOCABULARY)


def _tokenize(
    split: _Split,
    name: str,
    layout: Layout,
    tokenizer: Tokenizer,
    numbering: Numbering,
    settings: Settings,
) -> None:
    def number(texts: list[str]) -> Numbered:
        parts = (texts[i : i + LINES_AT_ONCE] for i in range(0, len(texts), LINES_AT_ONCE))
        return numbering(itertools.chain.from_iterable(map(tokenizer.split, parts)))

    report, limit = split.report, settings.max_length - 1
    if any(split.examples.targets):
        targets = number(split.examples.targets)
        if settings.fixed_length and len(wrong := np.flatnonzero(targets.sizes != limit)):
            raise UserError(
                f"--fixed-length {limit}: {len(wrong):,} {name} texts have another length; one has "
                f"{targets.sizes[wrong[0]]} tokens: {split.examples.targets[wrong[0]][:200]!r}"
            )
        fits = targets.sizes <= limit
        report.too_long = int((~fits).sum())
        if name == "train" and report.too_long:  # a cut target would teach the model to stop early
            require(fits.any(), f"every training text is longer than --max-length {limit + 1}")
            split.examples = split.examples.select(np.flatnonzero(fits).tolist())
            targets = targets.keep(fits)
        split.sides[1] = targets.cut(limit)
        report.tokens_cut += len(targets.ids) - len(split.sides[1].ids)

    texts, records, limit = (
        split.examples.sources,
        split.examples.records,
        settings.max_source_length - 1,
    )
    if texts is not None:
        whole = sources = number(texts)
        long = np.flatnonzero(whole.sizes > limit).tolist()
        if long and records and records[0].answer_span:
            cut = fit_around_answers(
                [records[i] for i in long], layout.fill_source, tokenizer, limit
            )
            shorter = dict(zip(long, cut, strict=True))
            sources = number([shorter.get(i, text) for i, text in enumerate(texts)])
        split.sides[0] = sources.cut(limit)
        report.sources_cut = len(long)
        report.tokens_cut += len(whole.ids) - len(split.sides[0].ids)
    report.kept = len(split.examples)


def _commonest(counts: dict[str, int], tokenizer: Tokenizer, settings: Settings) -> Vocabulary:
    least = max(1, settings.min_count)
    if settings.fixed_length and least == 1:  # <unk> is masked, so held-out symbols are kept too
        least = 0
    frequent = [symbol for symbol, count in counts.items() if count >= least]
    require(frequent, f"no word occurs --min-count {settings.min_count} times")
    frequent.sort(key=lambda symbol: (-counts[symbol], symbol))
    symbols = [*SPECIALS, *(symbol for symbol in frequent if symbol not in SPECIALS)]
    return Vocabulary(symbols[: settings.vocab_size or WORD_VOCABULARY], tokenizer)


def _refuse_unknown_targets(
    splits: dict[str, _Split], symbols: list[str], is_unknown: NDArray[np.bool_]
) -> None:
    ids = np.concatenate([split.sides[1].ids for split in splits.values() if 1 in split.sides])
    if len(unknown := ids[is_unknown[ids]]):
        raise UserError(
            f"--fixed-length masks <unk>, but {symbols[unknown[0]]!r} is outside the vocabulary; "
            "widen it, or replace rare words with one of your own"
        )


def _count_repeats(splits: dict[str, _Split]) -> None:
    earlier: list[set[object]] = []
    for split in splits.values():
        rows = split.examples.rows()
        if earlier:
            split.report.shared = sum(any(row in other for other in earlier) for row in rows)
        earlier.append(set(rows))
        split.report.repeated = len(rows) - len(earlier[-1])
