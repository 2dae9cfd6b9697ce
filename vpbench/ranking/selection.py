"""The interval of a verdict, which allows for having picked the strongest of many attacks.

The lowest of many measured EERs (equal error rates) tends to lie below its true value, so the
winner's own interval can miss the truth more often than it claims.
"""

from collections.abc import Sequence

import numpy as np

from vpbench.arrays import Array

TAIL = 0.025  # of a 95% interval, on each side


def interval_of_lowest(eers: Sequence[float], resamples: Sequence[Array]) -> tuple[float, float]:
    """Returns a 95% interval for the lowest true EER among some attacks.

    The lower end is the lowest of their lower ends: it holds whenever that of the truly strongest
    attack does. The upper end is the lowest of upper ends that are widened until they hold for all
    attacks at once. With one attack, or several that agree, it is the usual percentile interval.

    Args:
        eers: each attack's EER in percent. One above 50 counts as 100 minus itself.
        resamples: each attack's EER in the same resamples of the speakers.
    """
    series = np.array(resamples, dtype=np.float64)
    flipped = np.array(eers) > 50
    series[flipped] = 100 - series[flipped]
    series = series[:, ~np.isnan(series).any(axis=0)]
    # For each value, the share of its attack's resamples that lie below it.
    below = np.array([np.searchsorted(np.sort(own), own) for own in series]) / (series.shape[1] - 1)
    level = max(1 - TAIL, np.quantile(below.max(axis=0), 1 - TAIL))
    low = np.quantile(series, TAIL, axis=1).min()
    high = np.quantile(series, level, axis=1).min()
    return float(low), float(high)
