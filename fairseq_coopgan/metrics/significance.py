"""Is a system's lead over a baseline more than noise?"""

from typing import NamedTuple

import numpy as np
from scipy import stats

from fairseq_coopgan.errors import require
from fairseq_coopgan.metrics.paired import Statistics

RESAMPLES = 1000


class Comparison(NamedTuple):
    baseline: float
    difference: float
    low: float  # the bootstrap's 95% interval for the difference
    high: float
    p_bootstrap: float  # both are two-sided
    p_ttest: float


def compare(system: Statistics, baseline: Statistics, seed: int = 1) -> Comparison:
    """A paired bootstrap of the corpus score, and a paired t-test of the lines' own scores."""
    count = len(system.lines)
    require(count > 1, "a significance test needs at least two lines")
    rng = np.random.default_rng(seed)
    draws = (
        np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(RESAMPLES)
    )
    resampled = np.array(
        [system.from_sum(n @ system.lines) - baseline.from_sum(n @ baseline.lines) for n in draws]
    )
    difference = system.score() - baseline.score()
    as_extreme = int((np.abs(resampled - difference) >= abs(difference)).sum())
    low, high = np.percentile(resampled, [2.5, 97.5]).tolist()

    pairs = zip(system.lines, baseline.lines, strict=True)
    gaps = np.array([system.from_sum(ours) - baseline.from_sum(theirs) for ours, theirs in pairs])
    p_ttest = stats.ttest_1samp(gaps, 0).pvalue if np.ptp(gaps) else not gaps.any()
    p_bootstrap = (as_extreme + 1) / (RESAMPLES + 1)
    return Comparison(baseline.score(), difference, low, high, p_bootstrap, float(p_ttest))
