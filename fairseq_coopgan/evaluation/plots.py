"""Quality against diversity, and learning curves, as PNG."""

import io
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from fairseq_coopgan.evaluation.point import Point

MARKERS = "osD^vP<>Xh"


class Axes(NamedTuple):
    diversity: str
    quality: str
    diversity_label: str
    quality_label: str


AXES = {
    "bleu": Axes(
        "self_bleu4", "bleu4", "self-BLEU-4 (lower is more diverse)", "BLEU-4 (higher is better)"
    ),
    "oracle": Axes(
        "entropy",
        "nll_oracle",
        "entropy, nats a token (higher is more diverse)",
        "NLL_oracle (lower is better)",
    ),
    "grammar": Axes(
        "entropy",
        "ungrammatical",
        "entropy, nats a token (higher is more diverse)",
        "share outside the built-in grammar",
    ),
    "lm": Axes(
        "reverse_lm",
        "lm",
        "reverse-LM score, nats a token (lower covers more)",
        "LM score, nats a token (lower is better)",
    ),
}


def quality_against_diversity(
    series: Mapping[str, Sequence[Point]], axes: Axes, title: str
) -> bytes:
    """A curve's points are labelled with their temperatures."""
    plot = _new_plot(title, axes.diversity_label, axes.quality_label)
    for number, (label, points) in enumerate(series.items()):
        columns = [
            [getattr(point, name + suffix) for point in points]
            for suffix in ("", "_margin")
            for name in (axes.diversity, axes.quality)
        ]
        across, up, x_margins, y_margins = columns
        if None in across:  # the entropy of real text is known only to an oracle
            continue
        style = {"fmt": MARKERS[number % len(MARKERS)] + "-" * (len(points) > 1), "markersize": 5}
        if points[0].temperature is None:
            style = {"fmt": "k*", "markersize": 11}
        plot.errorbar(across, up, y_margins, x_margins, label=_literal(label), **style)
        for point, *place in zip(points, across, up, strict=True) if len(points) > 1 else ():
            plot.annotate(
                f"{point.temperature:g}", place, (5, -11), textcoords="offset points", size=8
            )
    return _png(plot)


def learning_curves(series: Mapping[str, Mapping[int, float]], metric: str, title: str) -> bytes:
    plot = _new_plot(title, "updates", f"{metric} on validation")
    for number, (label, values) in enumerate(series.items()):
        style = MARKERS[number % len(MARKERS)] + "-"
        plot.plot(list(values), list(values.values()), style, markersize=3, label=_literal(label))
    ends = [max(values) for values in series.values()]
    if max(ends) > 5 * min(ends):  # or the short runs would be dots
        plot.set_xscale("symlog", linthresh=300)
        plot.set_xlim(left=0)
    return _png(plot)


def _new_plot(title: str, across: str, up: str) -> Any:
    from matplotlib.figure import Figure

    plot = Figure(figsize=(9, 5), layout="constrained").subplots()
    plot.set(xlabel=across, ylabel=up, title=_literal(title))
    plot.grid(alpha=0.3)
    return plot


def _png(plot: Any) -> bytes:
    plot.figure.legend(loc="outside right upper", fontsize=8)
    plot.figure.savefig(image := io.BytesIO(), format="png", dpi=100)
    return image.getvalue()


def _literal(text: str) -> str:
    return text.replace("$", r"\$")
