"""Turn text, parallel text, JSON Lines, CSV, TSV or SQuAD into a fairseq data folder."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from fairseq_coopgan.cli.tables import table
from fairseq_coopgan.errors import require


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    files: dict[str, Any] = {"type": Path, "nargs": "+", "metavar": "FILE"}
    add("--train", required=True, help="a file, or a source file and its target file", **files)
    add("--valid", help="likewise, with any more references; default: carved from --train", **files)
    add("--test", help="likewise; targets may be missing", **files)
    add("--out", type=Path, required=True, help="the folder to write")
    add("--source", metavar="TEMPLATE", help="for files with fields: 'context: {context}'")
    add("--target", metavar="TEMPLATE", action="append", help="repeat it for more references")
    vocabulary = parser.add_mutually_exclusive_group().add_argument
    vocabulary(
        "--tokenizer", default="word", help="space, word (the default), char, spm or hf:NAME"
    )
    vocabulary("--like", type=Path, metavar="FOLDER", help="reuse that data folder's vocabulary")
    add("--vocab-size", type=int, help="at most this many symbols (50000; 8000 for spm)")
    add("--min-count", type=int, default=1, help="rarer symbols become <unk> (1)")
    add("--max-length", type=int, default=256, help="most tokens of a target (256)")
    add("--max-source-length", type=int, default=512, help="most tokens of a source (512)")
    add("--fixed-length", type=int, metavar="T", help="every target has T tokens, and no EOS")
    add("--seed", type=int, default=1, help="for carving splits (1)")


def run(args: Namespace) -> None:
    from fairseq_coopgan.data.examples import Layout
    from fairseq_coopgan.data.prepare import SPLITS, Settings, prepare
    from fairseq_coopgan.data.templates import Template

    require(args.target or not args.source, "--source needs --target")
    layout = Layout(
        has_source=bool(args.source) or len(args.train) > 1,
        source=Template(args.source) if args.source else None,
        targets=[Template(pattern) for pattern in args.target or ()],
    )
    require(layout.has_source or len(layout.targets) < 2, "several --target need a --source")
    settings = Settings(**{name: getattr(args, name) for name in Settings.__dataclass_fields__})
    files = {split: getattr(args, split) for split in SPLITS if getattr(args, split)}
    report = prepare(files, layout, settings, args.out)

    labels = {
        "kept": "lines kept",
        "blank": "blank, left out",
        "repeated": "repeated",
        "too_long": "too long (train: left out; else cut)",
        **({"sources_cut": "sources cut"} if layout.has_source else {}),
        "tokens_cut": "tokens cut",
        "shared": "shared with an earlier split",
    }
    splits = report.splits.values()
    rows = [["", *(name if name in files else f"{name} (carved)" for name in report.splits)]]
    rows += [[label, *(f"{getattr(s, name):,}" for s in splits)] for name, label in labels.items()]
    rows += [["unknown-word rate", *(f"{split.unknown_rate:.2%}" for split in splits)]]
    print(table(rows))
    print(f"Wrote {args.out}, with {report.vocabulary_size:,} symbols.")
