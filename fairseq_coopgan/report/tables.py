"""The report's tables. Each cell knows whether it was measured, quoted or not run."""

import itertools
import math
from statistics import fmean, stdev
from typing import Any, NamedTuple

import numpy as np

from fairseq_coopgan.evaluation.plots import AXES, Axes
from fairseq_coopgan.report.results import Result, Run

MEASURED, QUOTED, NOT_RUN, INTERPOLATED, TEXT = "measured", "quoted", "not run", "interpolated", ""
# name: (heading, format)
SCORES = {
    **{f"bleu{n}": (f"BLEU-{n}", ".3f") for n in (2, 3, 4, 5)},
    "self_bleu4": ("self-BLEU-4", ".3f"),
    "nll_oracle": ("NLL_oracle", ".2f"),
    "entropy": ("entropy", ".2f"),
    "reverse_lm": ("reverse-LM score", ".2f"),
    "ungrammatical": ("ungrammatical", ".2%"),
    "distinct": ("distinct", ".1%"),
    "copied": ("copied", ".1%"),
    "bleu": ("BLEU", ".2f"),
    "rouge1": ("ROUGE-1", ".2f"),
    "rougeL": ("ROUGE-L", ".2f"),
    "rougeLsum": ("ROUGE-Lsum", ".2f"),
    "disc_accuracy": ("D's held-out accuracy", ".0%"),
    "ess": ("effective sample size", ".1f"),
}


class Cell(NamedTuple):
    text: str = ""
    status: str = TEXT
    value: float | None = None


class Line(NamedTuple):
    label: str
    results: list[Result]
    cells: dict[str, Cell]  # by heading


class Table(NamedTuple):
    title: str
    axes: Axes | None
    lines: list[Line]

    @property
    def headings(self) -> list[str]:
        return list(self.lines[0].cells)


def build_table(run: Run, layout: dict[str, Any]) -> Table:
    """If the table has axes, its first row is the MLE model, with a curve over temperatures."""
    axes, lines = AXES.get(layout.get("axes", "")), []
    curves = run.results(layout["rows"][0]["row"])
    for row in layout["rows"]:
        results = run.results(row["row"], row.get("temperature", 1))
        cells: dict[str, Cell] = {}
        for name, paper in zip(
            layout["quoted"], row.get("paper") or itertools.repeat(None), strict=False
        ):
            heading, style = SCORES[name]
            quoted = Cell() if paper is None else Cell(format(paper, style), QUOTED, paper)
            cells |= {heading: _score(results, name), f"{heading}, paper": quoted}
        for name in layout["scores"]:
            if name == "bleu_gain":
                cells |= _significance(results)
            else:
                cells[SCORES[name][0]] = _score(results, name)
        if axes:
            is_mle = bool(results and curves) and results[0].checkpoint == curves[0].checkpoint
            others = [] if is_mle else results
            for name in (axes.quality, *layout.get("compared", ())):
                heading = f"MLE's {SCORES[name][0]} at this {SCORES[axes.diversity][0]}"
                found = [theirs for _, theirs in _on_curve(others, curves, axes.diversity, name)]
                cells[heading] = _mean(found, SCORES[name][1], INTERPOLATED)
            if "compared" in layout:
                pairs = _on_curve(others, curves, axes.diversity, axes.quality)
                cells["difference (95% interval)"] = _difference(pairs, SCORES[axes.quality][1])
        cells |= {"checkpoint": _checkpoint(results), "seconds": _time(results)}
        lines.append(Line(row["label"], results, cells))
    return Table(layout["title"], axes, lines)


def _mean(values: list[float], style: str, status: str = MEASURED) -> Cell:
    if not values:
        return Cell()
    spread = f" ± {stdev(values):{style}}" if len(values) > 1 else ""
    return Cell(format(fmean(values), style) + spread, status, fmean(values))


def _score(results: list[Result], name: str) -> Cell:
    if not results:
        return Cell(NOT_RUN, NOT_RUN)
    values = (result.scores.get(name) for result in results)
    return _mean([value for value in values if value is not None], SCORES[name][1])


def _significance(results: list[Result]) -> dict[str, Cell]:
    """Of the first seed."""
    cells = [Cell(), Cell()] if results else [Cell(NOT_RUN, NOT_RUN)] * 2
    if results:
        _, gain, low, high, bootstrap, t_test = results[0].gain.values()
        if low or high:  # else these are the baseline's outputs
            cells[0] = Cell(f"{gain:+.2f} ({low:+.2f} to {high:+.2f})", MEASURED, gain)
            cells[1] = Cell(f"{bootstrap:.2f}, {t_test:.2f}", MEASURED, bootstrap)
    return dict(zip(("BLEU gain (95% interval)", "p: bootstrap, t-test"), cells, strict=True))


def _on_curve(
    results: list[Result], curves: list[Result], diversity: str, score: str
) -> list[tuple[float, float]]:
    """Each seed's score, with that of its MLE curve at the same diversity, if it reaches there."""
    pairs = []
    for result, curve in itertools.product(results, curves):
        place, own = result.scores.get(diversity), result.scores.get(score)
        if place is None or own is None or result.seed != curve.seed:
            continue
        points = [point._asdict() for point in curve.points if point.temperature]
        across, up = zip(*sorted((p[diversity], p[score]) for p in points), strict=True)
        if across[0] <= place <= across[-1]:
            pairs.append((own, float(np.interp(place, across, up))))
    return pairs


def _difference(pairs: list[tuple[float, float]], style: str) -> Cell:
    """The interval is Student's, over seeds."""
    from scipy.special import stdtrit

    if not (values := [own - theirs for own, theirs in pairs]):
        return Cell()
    mean, count = fmean(values), len(values)
    if count == 1:
        return Cell(f"{mean:+{style}} (one seed)", INTERPOLATED, mean)
    margin = stdtrit(count - 1, 0.975) * stdev(values) / math.sqrt(count)
    text = f"{mean:+{style}} ({mean - margin:+{style}} to {mean + margin:+{style}})"
    return Cell(text, INTERPOLATED, mean)


def _checkpoint(results: list[Result]) -> Cell:
    if not results:
        return Cell()
    first, temperature = results[0], results[0].scores.get("temperature")
    parts = ["best" if "best" in first.checkpoint else "last"]
    parts += [f"update {first.update:,}"] if first.update is not None else []
    parts += [f"temperature {temperature:.2f}"] if temperature not in (None, 1) else []
    parts += ["collapsed"] * any(result.validation.get("collapsed") for result in results)
    return Cell(", ".join(parts))


def _time(results: list[Result]) -> Cell:
    if not results:
        return Cell()
    training = fmean(result.training_seconds for result in results)
    decoding = fmean(result.decoding_seconds for result in results)
    return Cell(f"{training:,.0f} + {decoding:,.0f}", MEASURED, training + decoding)
