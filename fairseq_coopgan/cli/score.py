"""Score generated text for quality and diversity, or line by line against references."""

import json
import sys
import unicodedata
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from fairseq_coopgan.cli.tables import table
from fairseq_coopgan.errors import require


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("samples", type=Path, help="one text a line")
    add("--refs", type=Path, nargs="+", metavar="FILE", help="real text")
    add("--oracle", type=Path, metavar="FILE", help="an oracle's .npz file, for NLL_oracle")
    add("--target", metavar="TEMPLATE", help="the text in JSON, CSV or TSV references: '{text}'")
    add("--json", action="store_true", help="print one JSON object")
    add("--tokenizer", help="space (the default), word or char; with --paired, one of sacreBLEU's")
    add("--train", type=Path, metavar="FILE", help="the training text, for the copied share")
    add("--smooth", action="store_true", help="NLTK's method1, as in Texygen")
    add("--paired", action="store_true", help="line i against line i: BLEU, chrF and ROUGE")
    add("--baseline", type=Path, metavar="FILE", help="with --paired: test against these outputs")
    add("--no-stem", action="store_true", help="with --paired: ROUGE without Porter's stemmer")


def run(args: Namespace) -> None:
    for flag in ("train", "smooth", "oracle") if args.paired else ("baseline", "no_stem"):
        word = "without" if args.paired else "with"
        require(not getattr(args, flag), f"--{flag.replace('_', '-')} works only {word} --paired")
    require(args.refs or args.oracle, "name the real text with --refs, or an oracle with --oracle")
    result = _paired(args) if args.paired else _unpaired(args)
    if args.json:
        print(json.dumps(result))
        return
    digits, against = 2 if args.paired else 4, result.pop("against_baseline", {})
    signature = result.pop("signature")
    print(
        table(
            [
                [name, "needs --train" if v is None else f"{v:.{digits}f}"]
                for name, v in result.items()
            ]
        )
    )
    if against:
        rows = [["", "baseline", "gain", "95% interval", "p, bootstrap", "p, t-test"]]
        for name, (base, gain, low, high, *ps) in ((n, c.values()) for n, c in against.items()):
            interval = f"{low:+.2f} to {high:+.2f}"
            rows.append([name, f"{base:.2f}", f"{gain:+.2f}", interval, *(f"{p:.3f}" for p in ps)])
        print(f"\n{table(rows)}")
    print(signature)


def _columns(paths: Sequence[Path], template: str | None) -> list[list[str]]:
    """The references of each line, from parallel files or from one file with fields."""
    from fairseq_coopgan.data.examples import Layout, read_aligned
    from fairseq_coopgan.data.records import has_fields
    from fairseq_coopgan.data.templates import Template

    layout = Layout(False, targets=[Template(template)] if template else [])
    columns = layout.read(paths).references if any(map(has_fields, paths)) else read_aligned(paths)
    return list(map(_composed, columns))


def _composed(texts: list[str]) -> list[str]:
    """An accent is the same whether it is saved with its letter or after it."""
    return [unicodedata.normalize("NFC", text) for text in texts]


def _unpaired(args: Namespace) -> dict[str, Any]:
    from importlib.metadata import version

    from fairseq_coopgan.data.tokenizers import WORD_OR_MARK
    from fairseq_coopgan.metrics.unpaired import score_unpaired

    splitters: dict[str, Callable[[str], Sequence[str]]] = {
        "space": str.split,
        "word": WORD_OR_MARK.findall,
        "char": lambda text: text.replace(" ", ""),
    }
    tokenizer = args.tokenizer or "space"
    require(tokenizer in splitters, f"--tokenizer {tokenizer}: choose space, word or char")

    def sentences(path: Path) -> list[Sequence[str]]:
        texts = [text for column in _columns([path], args.target) for text in column if text]
        require(texts, f"{path} holds no text")
        return [tuple(map(sys.intern, splitters[tokenizer](text))) for text in texts]

    samples = sentences(args.samples)
    references = [sentence for path in args.refs or () for sentence in sentences(path)]
    scores = score_unpaired(samples, references, args.train and sentences(args.train), args.smooth)
    signature = (
        f"samples:{len(samples)}|refs:{len(references)}|tok:{tokenizer}"
        f"|smooth:{'method1' if args.smooth else 'none'}|version:{version('fairseq_coopgan')}"
    )
    if args.oracle:
        from fairseq_coopgan.metrics.oracle import Oracle

        oracle = Oracle.load(args.oracle)
        rows = oracle.parse(_columns([args.samples], args.target)[0], args.samples)
        scores = {"nll_oracle": float(oracle.nll(rows).mean()), **scores}
        signature += f"|oracle:{oracle.fingerprint()}"
    return {**scores, "copied": scores.get("copied"), "signature": signature}


def _import_nltk_quickly() -> None:
    """rouge-score imports all of NLTK, whose optional use of scipy would double the start-up."""
    if "scipy" not in sys.modules:
        modules: dict[str, Any] = sys.modules
        modules["scipy"] = None
        try:
            import nltk  # noqa: F401
        finally:
            del modules["scipy"]


def _paired(args: Namespace) -> dict[str, Any]:
    _import_nltk_quickly()
    from fairseq_coopgan.data.text import read_lines
    from fairseq_coopgan.metrics.diversity import distinct_share
    from fairseq_coopgan.metrics.paired import PairedScorer

    paths = [args.samples, *filter(None, [args.baseline])]
    systems, columns = _aligned(
        paths, [_composed(read_lines(p)) for p in paths], _columns(args.refs, args.target)
    )
    scorer = PairedScorer(columns, args.tokenizer, stem=not args.no_stem)
    statistics = scorer.statistics(systems[0])
    result: dict[str, Any] = {name: metric.score() for name, metric in statistics.items()}
    result["distinct"] = distinct_share(systems[0])
    if args.baseline:
        from fairseq_coopgan.metrics.significance import compare

        baseline = scorer.statistics(systems[1])
        result["against_baseline"] = {
            n: compare(s, baseline[n])._asdict() for n, s in statistics.items()
        }
    return {**result, "signature": scorer.signature()}


def _aligned(
    paths: Sequence[Path], systems: list[list[str]], columns: list[list[str]]
) -> tuple[list[list[str]], list[list[str]]]:
    """The lines that have a reference. Outputs may lack the others: `prepare` drops them."""
    kept = [i for i, row in enumerate(zip(*columns, strict=True)) if any(row)]
    require(kept, "the references hold no text")
    aligned = []
    for path, lines in zip(paths, systems, strict=True):
        if len(lines) > kept[-1] and not any(lines[len(columns[0]) :]):
            aligned.append([lines[i] for i in kept])
            continue
        require(
            len(lines) >= len(kept) and not any(lines[len(kept) :]),
            f"{path} has {len(lines)} lines and the references {len(kept)}; they must pair up",
        )
        aligned.append(lines[: len(kept)])
    return aligned, [[column[i] for i in kept] for column in columns]
