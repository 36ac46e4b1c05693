"""Prepare a text, train on it with four criterions, then sample, search and score."""

import itertools
from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, nargs="?", help="one text a line (default: a built-in corpus)")
    add("--out", type=Path, help="a new folder for the results (default: runs/demo-N)")
    add("--tokenizer", default="word", help="as in `coopgan prepare`; char for Chinese")


def run(args: Namespace) -> None:
    from fairseq_coopgan.cli.walkthrough import walk_through

    folders = (Path("runs", f"demo-{number}") for number in itertools.count(1))
    out = args.out or next(folder for folder in folders if not folder.exists())
    walk_through(args.file, out, args.tokenizer)
