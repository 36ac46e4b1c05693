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
    "reverse_lm": ("reverse-LM score", ".3f"),
    "ungrammatical": ("ungrammatical", ".3%"),
    "distinct": ("distinct", ".1%"),
    "copied": ("copied", ".2%"),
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
    is_plotted: bool = True  # false for a point on the curve of another line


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
            cells |= _against_curve([] if is_mle else results, curves, axes, layout)
        cells |= {"checkpoint": _checkpoint(results), "seconds": _time(results)}
        is_plotted = row.get("plotted", "temperature" not in row)
        lines.append(Line(row["label"], results, cells, is_plotted))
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
    """With one seed the interval is the bootstrap's. With more, each p is the highest."""
    cells = [Cell(), Cell()] if results else [Cell(NOT_RUN, NOT_RUN)] * 2
    gains = [result.gain for result in results]
    if gains and (gains[0]["low"] or gains[0]["high"]):  # else these are the baseline's outputs
        if len(gains) > 1:
            cells[0] = _over_seeds([gain["difference"] for gain in gains], ".2f", MEASURED)
        else:
            [only] = gains
            cells[0] = _interval(only["difference"], only["low"], only["high"], ".2f", MEASURED)
        bootstrap, t_test = (max(gain[p] for gain in gains) for p in ("p_bootstrap", "p_ttest"))
        cells[1] = Cell(f"{bootstrap:.3f}, {t_test:.3f}", MEASURED, bootstrap)
    return dict(zip(("BLEU gain (95% interval)", "p: bootstrap, t-test"), cells, strict=True))


def _against_curve(
    results: list[Result], curves: list[Result], axes: Axes, layout: dict[str, Any]
) -> dict[str, Cell]:
    """The MLE model's quality at equal diversity, or with `compared`, differences from it."""
    if "compared" not in layout:
        heading, style = SCORES[axes.quality]
        found = [theirs for _, theirs in _on_curve(results, curves, axes.diversity, axes.quality)]
        heading = f"MLE's {heading} at this {SCORES[axes.diversity][0]}"
        return {heading: _mean(found, style, INTERPOLATED)}
    cells = {}
    for name in (axes.quality, *layout["compared"]):
        if name not in layout["scores"]:
            continue
        heading, style = SCORES[name]
        pairs = _on_curve(results, curves, axes.diversity, name)
        differences = [own - theirs for own, theirs in pairs]
        if len(pairs) < len(results):  # the other seeds alone would be a biased few
            differences = []
        cells[f"{heading} less MLE's (95% interval)"] = _over_seeds(
            differences, style, INTERPOLATED
        )
    return cells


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


def _over_seeds(differences: list[float], style: str, status: str) -> Cell:
    """Their mean, with Student's interval."""
    from scipy.special import stdtrit

    if not differences:
        return Cell()
    mean, count = fmean(differences), len(differences)
    if count == 1:
        return Cell(f"{mean:+{style}} (one seed)", status, mean)
    margin = stdtrit(count - 1, 0.975) * stdev(differences) / math.sqrt(count)
    return _interval(mean, mean - margin, mean + margin, style, status)


def _interval(value: float, low: float, high: float, style: str, status: str) -> Cell:
    return Cell(f"{value:+{style}} ({low:+{style}} to {high:+{style}})", status, value)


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
