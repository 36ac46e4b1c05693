"""Write a recipe's run as Markdown tables and one HTML page, beside the paper's figures."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="RUN", help="the recipe's --out")
    parser.add_argument("--out", type=Path, help="a folder for the files (RUN/report)")


def run(args: Namespace) -> None:
    from fairseq_coopgan.report.document import Report
    from fairseq_coopgan.report.results import Run

    report, out = Report(Run(args.folder)), args.out or args.folder / "report"
    report.write(out)
    print(f"{report.markdown()}\nThe page is {out / 'report.html'}.")
