"""Writes the report: Markdown, one self-contained page, and CSV."""

import base64
import html
from collections.abc import Iterator
from pathlib import Path

from fairseq_coopgan.atomic import published
from fairseq_coopgan.evaluation import plots
from fairseq_coopgan.evaluation.point import write_csv
from fairseq_coopgan.report.results import Run
from fairseq_coopgan.report.tables import INTERPOLATED, QUOTED, Cell, Line, Table, build_table

LEGEND = (
    "Plain figures are measured; those in italics are quoted from the paper; ≈ marks one "
    "interpolated between measured points. ± is the standard deviation over seeds; with several, "
    "an interval is Student's over them, and a p is their highest. Seconds are the row's "
    "own training + its decoding and scoring."
)
STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; margin: 2em auto; max-width: 90em; padding: 0 1em }
table { border-collapse: collapse; display: block; overflow-x: auto }
td, th { border-bottom: 1px solid #ccc; padding: .3em .6em; text-align: right }
td { font-variant-numeric: tabular-nums; white-space: nowrap }
 thead th { vertical-align: bottom }
tbody th { font-weight: normal; text-align: left; white-space: nowrap }
[title=quoted] { color: #555; font-style: italic } [title="not run"] { color: #888 }
img { max-width: 100% } dt { font-weight: bold; margin-top: .6em } dd { overflow-wrap: anywhere }
"""


class Report:
    def __init__(self, run: Run) -> None:
        self._run, self.title = run, run.layout["title"]
        self.tables = [build_table(run, layout) for layout in run.layout["tables"]]
        self._notes = [f"Scale: {run.scale}. All stages took {run.seconds() / 60:,.0f} minutes."]
        self._notes += run.notes
        self._images = dict(self._draw())

    def write(self, out: Path) -> None:
        """Only report.html and samples.csv hold generated text, which may copy the corpus."""
        files = {"report.md": self.markdown().encode(), "report.html": self._page().encode()}
        for name, content in (files | self._images).items():
            with published(out / name) as draft:
                draft.write_bytes(content)
        notes = (("", "", "note", "", None, note) for note in self._notes)
        cells = (
            (table.title, line.label, heading, cell.status, cell.value, cell.text)
            for table in self.tables
            for line in table.lines
            for heading, cell in line.cells.items()
        )
        columns = ("table", "row", "column", "status", "value", "text")
        write_csv([columns, *notes, *cells], out / "results.csv")
        texts = ((label, text) for label, texts in self._examples() for text in texts)
        write_csv([("row", "text"), *texts], out / "samples.csv")

    def markdown(self) -> str:
        parts = [f"# {self.title}", " ".join(self._notes), LEGEND]
        for table in self.tables:
            parts += [f"## {table.title}", markdown_table(table.lines)]
        parts += [f"![{name}]({name})" for name in self._images]
        return "\n\n".join(parts) + "\n"

    def _page(self) -> str:
        parts = [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">',
            f"{_tag('title', self.title)}<style>{STYLE}</style>{_tag('h1', self.title)}",
            *(_tag("p", note) for note in (*self._notes, LEGEND)),
            *map(_html_table, self.tables),
            _tag("h2", "Curves"),
        ]
        for name, image in self._images.items():
            source = f"data:image/png;base64,{base64.b64encode(image).decode()}"
            parts.append(f'<img alt="{name}" src="{source}">')
        parts.append(f"{_tag('h2', 'Samples')}<p>The first of each row, not chosen.</p><dl>")
        for label, texts in self._examples():
            parts += [_tag("dt", label), *(_tag("dd", text) for text in texts)]
        return "\n".join([*parts, "</dl></html>\n"])

    def _examples(self) -> Iterator[tuple[str, list[str]]]:
        for table in self.tables:
            for label, results, *_ in table.lines:
                if results:
                    yield f"{table.title}: {label}", results[0].examples

    def _draw(self) -> Iterator[tuple[str, bytes]]:
        """From each row's first seed."""
        for number, table in enumerate(self.tables, 1):
            lines = (line for line in table.lines if line.results and line.is_plotted)
            found = [(line.label, line.results[0].points) for line in lines]
            if table.axes and found:
                real = found[0][1][-1]
                series = {label: points[:-1] for label, points in found}
                image = plots.quality_against_diversity(
                    {**series, real.system: [real]}, table.axes, f"{self.title}: {table.title}"
                )
                yield f"table{number}.png", image
        for number, layout in enumerate(self._run.layout["curves"], 1):
            if curves := self._learning_curves(layout["rows"], layout["metric"]):
                image = plots.learning_curves(curves, layout["metric"], layout["title"])
                yield f"learning{number}.png", image

    def _learning_curves(self, rows: list[str], metric: str) -> dict[str, dict[int, float]]:
        """Each has the name of its training run."""
        results = (result for row in rows for result in self._run.results(row)[:1])
        curves = {Path(r.checkpoint).parent.name: r.log.curve(metric) for r in results}
        return {name: curve for name, curve in curves.items() if curve}


def markdown_table(lines: list[Line]) -> str:
    rows = [["", *lines[0].cells], ["---"] * (1 + len(lines[0].cells))]
    for label, _, cells, _ in lines:
        rows.append(
            [label, *(f"*{c.text}*" if c.status == QUOTED else _shown(c) for c in cells.values())]
        )
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _shown(cell: Cell) -> str:
    return "≈" * (cell.status == INTERPOLATED) + cell.text


def _tag(name: str, text: str, status: str = "") -> str:
    title = f' title="{status}"' if status else ""
    return f"<{name}{title}>{html.escape(text)}</{name}>"


def _html_table(table: Table) -> str:
    head = "".join(_tag("th", heading) for heading in ["", *table.headings])
    rows = (
        _tag("th", label) + "".join(_tag("td", _shown(c), c.status) for c in cells.values())
        for label, _, cells, _ in table.lines
    )
    body = "\n".join(f"<tr>{row}</tr>" for row in rows)
    return _tag("h2", table.title) + f"<table><thead><tr>{head}</tr><tbody>{body}</table>"
