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
    """Shares from 0 to 1. `copied` is there only with `training`."""
    quality, sameness = match_references(samples, references), match_each_other(samples)
    scores = {f"bleu{n}": float(quality.bleu(n, smooth).mean()) for n in ORDERS}
    scores |= {f"self_bleu{n}": float(sameness.bleu(n, smooth).mean()) for n in ORDERS}
    rows = [tuple(sample) for sample in samples]
    scores["distinct"] = distinct_share(rows)
    if training is not None:
        scores["copied"] = copied_share(rows, set(rows).intersection(map(tuple, training)))
    return scores
