"""NLTK's sentence BLEU against a whole set of references, and self-BLEU, for all samples at once.

S samples and R references are numbered together, samples first. N is the highest order.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairseq_coopgan.data.numbering import Numbering
from fairseq_coopgan.errors import require
from fairseq_coopgan.metrics.ngrams import Ints, count_grams

Sentences = Sequence[Sequence[Hashable]]
METHOD1_EPSILON = 0.1


class Matches(NamedTuple):
    """Each sample's statistics, apart from their aggregation."""

    clipped: NDArray[np.float64]  # [N, S] n-grams that some reference has, clipped to its count
    lengths: Ints  # [S]
    closest: Ints  # [S] the nearest reference length

    def bleu(self, order: int, smooth: bool = False) -> NDArray[np.float64]:
        """[S] BLEU with uniform weights up to `order`. `smooth` is NLTK's `method1`."""
        clipped = self.clipped[:order]
        totals = np.maximum(1, self.lengths - np.arange(order)[:, None])
        if smooth:
            clipped = np.where(clipped > 0, clipped, METHOD1_EPSILON)
        brevity = np.exp(np.minimum(0, 1 - self.closest / np.maximum(1, self.lengths)))
        return brevity * np.prod(clipped / totals, axis=0) ** (1 / order) * (self.clipped[0] > 0)


def match_references(samples: Sentences, references: Sentences, order: int = 5) -> Matches:
    require(len(samples) and len(references), "BLEU needs at least one sample and one reference")
    text, size = Numbering()([*samples, *references]), len(samples)
    clipped = [entries.shared_with_rest(size) for entries in count_grams(text, order)]
    lengths = text.sizes[:size]
    return Matches(np.array(clipped), lengths, _closest(lengths, text.sizes[size:], skip_own=False))


def match_each_other(samples: Sentences, order: int = 5) -> Matches:
    """Every other sample is a reference: self-BLEU."""
    require(len(samples) > 1, "self-BLEU needs at least two samples")
    text, clipped = Numbering()(samples), []
    for entries in count_grams(text, order):
        best = entries.highest(entries.counts)
        is_best = entries.counts == best
        is_alone = np.bincount(entries.grams, is_best)[entries.grams] == 1
        ceilings = np.where(is_best & is_alone, entries.highest(entries.counts * ~is_best), best)
        clipped.append(entries.clipped_to(ceilings, len(samples)))
    return Matches(np.array(clipped), text.sizes, _closest(text.sizes, text.sizes, skip_own=True))


def _closest(lengths: Ints, among: Ints, skip_own: bool) -> Ints:
    """The nearest length in `among`; the shorter of two equally near."""
    wanted, inverse = np.unique(lengths, return_inverse=True)
    offered, counts = np.unique(among, return_counts=True)
    distances = np.abs(wanted[:, None] - offered).astype(float)
    if skip_own:
        distances[(distances == 0) & (counts == 1)] = np.inf
    return offered[distances.argmin(axis=1)][inverse]
