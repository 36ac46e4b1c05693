"""The scores of samples that have no source: quality, always beside diversity."""

from collections.abc import Hashable, Iterable

from fairseq_coopgan.metrics.bleu import Sentences, match_each_other, match_references
from fairseq_coopgan.metrics.diversity import copied_share, distinct_share

ORDERS = (2, 3, 4, 5)


def score_unpaired(
    samples: Sentences,
    references: Sentences,
    training: Iterable[Iterable[Hashable]] | None = None,
    smooth: bool = False,
) -> dict[str, float]:
    """Shares from 0 to 1. BLEU is there only with `references`, and `copied` with `training`."""
    matches = {"bleu": match_references(samples, references)} if references else {}
    matches["self_bleu"] = match_each_other(samples)
    scores = {
        f"{name}{n}": float(found.bleu(n, smooth).mean())
        for name, found in matches.items()
        for n in ORDERS
    }
    rows = [tuple(sample) for sample in samples]
    scores["distinct"] = distinct_share(rows)
    if training is not None:
        scores["copied"] = copied_share(rows, set(rows).intersection(map(tuple, training)))
    return scores
