"""Whether two systems really differ, by a paired bootstrap over speakers.

All systems face the same speakers, so their difference is taken within each resample of those.
EER is the equal error rate.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from vpbench.arrays import Array
from vpbench.metrics.intervals import interval
from vpbench.problems import InputError
from vpbench.protocol.layout import PRIVACY
from vpbench.ranking.selection import leak_among_seeds
from vpbench.ranking.verdict import DatasetResults
from vpbench.run_folder.metadata import ResultRow


@dataclass(frozen=True)
class Comparison:
    """A paired test of two systems, on one metric and evaluation set.

    The last four fields are None where there are too few speakers for a test.

    Attributes:
        dataset: the evaluation set.
        metric: PRIVACY, or a utility metric.
        first: the first system's value.
        second: the second system's value.
        difference: the first minus the second.
        low: the lower end of the difference's 95% interval.
        high: its upper end.
        p: the two-sided p-value.
        differ: whether the interval excludes zero.
    """

    dataset: str
    metric: str
    first: float
    second: float
    difference: float
    low: float | None = None
    high: float | None = None
    p: float | None = None
    differ: bool | None = None


def compare(results: DatasetResults, metric: str, first: str, second: str) -> Comparison | None:
    """Tests two systems' privacy, or a utility metric. None if either lacks it.

    Raises InputError if the run's resamples are gone.
    """
    if metric != PRIVACY:
        return compare_rows(results, results.row(first, metric), results.row(second, metric))
    attacks = results.strongest(first), results.strongest(second)
    if attacks[0] is None or attacks[1] is None:
        return None
    resampled = [_resampled_privacy(results, system) for system in (first, second)]
    values = (attacks[0].ranking_eer, attacks[1].ranking_eer)
    return paired_test(results.dataset, PRIVACY, values, resampled)


def compare_rows(
    results: DatasetResults, first: ResultRow | None, second: ResultRow | None
) -> Comparison | None:
    """The same for any two results that rest on the same speakers."""
    if first is None or second is None:
        return None
    resampled = [results.resamples.load().get(row) for row in (first, second)]
    return paired_test(results.dataset, first.metric, (first.value, second.value), resampled)


def paired_test(
    dataset: str, metric: str, values: tuple[float, float], resampled: Sequence[Array | None]
) -> Comparison:
    """Returns the test of two values, each with its resamples if it has any."""
    test = Comparison(dataset, metric, *values, round(values[0] - values[1], 6))
    if resampled[0] is None or resampled[1] is None:
        return test
    differences = resampled[0].astype(float) - resampled[1]
    differences = differences[~np.isnan(differences)]
    low, high = interval(differences)
    rarer = min((differences <= 0).sum(), (differences >= 0).sum())
    p = min(1.0, 2 * (1 + int(rarer)) / (1 + len(differences)))
    return replace(
        test, low=round(low, 4), high=round(high, 4), p=round(p, 4), differ=not low <= 0 <= high
    )


@lru_cache(maxsize=2**14)  # each table and chart of a report asks about every pair
def is_more_private(results: DatasetResults, first: str, second: str) -> bool:
    """Whether the first system is shown to be more private than the second.

    The paired test decides. Where the run's resamples are gone, its own record of that test does,
    or else intervals that do not overlap. With no intervals either, the higher EER wins.
    """
    ours, theirs = results.verdict(first), results.verdict(second)
    if ours is None or theirs is None or ours.ranking_eer <= theirs.ranking_eer:
        return False
    try:
        test = compare(results, PRIVACY, first, second)
        if test and test.low is not None:
            return test.low > 0
    except InputError:
        recorded = results.metadata.systems[first].tests.get(results.dataset, {})
        if second in recorded:
            return recorded[second]
    if ours.ranking_interval and theirs.ranking_interval:
        return ours.ranking_interval[0] > theirs.ranking_interval[1]
    return True


def has_paired_tests(results: DatasetResults) -> bool:
    """Whether the run still has its resamples, or its own record of the tests."""
    if any(system.tests for system in results.metadata.systems.values()):
        return True
    try:
        results.resamples.load()
    except InputError:
        return False
    return True


def _resampled_privacy(results: DatasetResults, system: str) -> Array | None:
    """Returns the system's privacy in each resample, or None if an attack has no resamples."""
    resamples, by_attack = results.resamples.load(), []
    for attack in results.attacks(system):
        if attack.eer not in resamples:
            return None
        eers = np.array([resamples[part] for part in attack.parts])
        by_attack.append(np.minimum(eers, 100 - eers).mean(axis=0) - leak_among_seeds(attack))
    return np.asarray(np.min(by_attack, axis=0))
