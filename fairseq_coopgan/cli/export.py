"""Write the generator as a transformers folder, or as a checkpoint that needs no plugin."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    parser.add_argument("--data", type=Path, help="the data folder, for a stock fairseq checkpoint")


def run(args: Namespace) -> None:
    from fairseq_coopgan.export import export

    print(f"Wrote {args.out}. Use it with:\n  {export(args.checkpoint, args.out, args.data)}")
