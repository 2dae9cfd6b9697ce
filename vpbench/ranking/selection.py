"""The interval of a verdict, which allows for having picked the strongest of many attacks.

The lowest of many measured EERs (equal error rates) tends to lie below its true value, so the
winner's own interval can miss the truth more often than it claims.
"""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from vpbench.arrays import Array
from vpbench.metrics.privacy.eer import folded
from vpbench.ranking.verdict import Attack
from vpbench.run_folder.metadata import ResultRow

TAIL = 0.025  # of a 95% interval, on each side


def verdict_interval(
    attacks: Sequence[Attack], resamples: Mapping[ResultRow, Array]
) -> tuple[float, float] | None:
    """Returns a 95% interval for the lowest `ranking_eer`, or None if any has no resamples."""
    eers, series = [], []
    for attack in attacks:
        if attack.eer not in resamples:
            return None
        if attack.hidden_leak:
            parts = [100 - resamples[p] if p.value > 50 else resamples[p] for p in attack.parts]
            eers.append(attack.ranking_eer)
            series.append(np.mean(parts, axis=0) - leak_among_seeds(attack))
        else:
            eers.append(attack.eer.value)
            series.append(resamples[attack.eer])
    return interval_of_lowest(eers, series) if attacks else None


def leak_among_seeds(attack: Attack) -> float:
    """Returns what to take off folded resamples. They are means over seeds, which fold apart."""
    return fmean(folded(part.value) for part in attack.parts) - attack.ranking_eer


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
