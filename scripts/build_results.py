#!/usr/bin/env python
"""Rewrites the tables of docs/results.md from recipes/NAME/results/results.csv.

Each RUN, the --out of a recipe, first replaces that recipe's result files. They hold no text of
the corpus.
"""

import argparse
import csv
import itertools
import re
import shutil
from pathlib import Path

from fairseq_coopgan.report.document import markdown_table
from fairseq_coopgan.report.tables import MEASURED, Cell, Line

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "results.md"
SECTION = re.compile(r"(<!-- recipes/(\w+)/results -->\n).*?(<!-- end -->)", re.DOTALL)


def keep(run: Path) -> None:
    folder = ROOT / "recipes" / (run / "settings").read_text().split()[0] / "results"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for path in [run / "report" / "results.csv", *(run / "report").glob("*.png")]:
        shutil.copy(path, folder)


def section(name: str) -> str:
    """A table in which nothing was measured is only named."""
    folder = ROOT / "recipes" / name / "results"
    with (folder / "results.csv").open(encoding="utf-8") as file:
        cells = list(csv.DictReader(file))
    parts = []
    for title, table in itertools.groupby(cells, lambda cell: cell["table"]):
        if not title:
            parts.append(" ".join(cell["text"] for cell in table))
            continue
        lines = [
            Line(label, [], {c["column"]: Cell(c["text"].lstrip("'"), c["status"]) for c in row})
            for label, row in itertools.groupby(table, lambda cell: cell["row"])
        ]
        was_run = any(cell.status == MEASURED for line in lines for cell in line.cells.values())
        parts.append(f"**{title}**" + (f"\n\n{markdown_table(lines)}" if was_run else ": not run."))
    links = [
        f"[{p.stem}](../recipes/{name}/results/{p.name})" for p in sorted(folder.glob("*.png"))
    ]
    parts += [f"Plots: {', '.join(links)}."] * bool(links)
    return "\n\n".join(parts)


def built() -> str:
    return SECTION.sub(lambda m: f"{m[1]}{section(m[2])}\n{m[3]}", PAGE.read_text(encoding="utf-8"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="*", metavar="RUN")
    for run in parser.parse_args().runs:
        keep(run)
    PAGE.write_text(built(), encoding="utf-8")
