"""The interval of the strongest of many attacks."""

import numpy as np
import pytest

from vpbench.metrics.intervals import interval
from vpbench.ranking.selection import interval_of_lowest


def test_one_attack_or_equal_ones_keep_their_own_interval():
    resamples = np.random.default_rng(0).normal(20, 2, 1000)
    for count in (1, 5):
        found = interval_of_lowest([20] * count, [resamples] * count)
        assert found == pytest.approx(interval(resamples))
    assert interval_of_lowest([80], [100 - resamples]) == pytest.approx(interval(resamples))


@pytest.mark.parametrize("true_eers", [[30] * 20, [30] + [33] * 19, [10, 40]])
def test_it_covers_the_truth_where_the_winners_own_interval_does_not(true_eers):
    rng, ours, winners = np.random.default_rng(1), [], []
    for _ in range(300):
        measured = rng.normal(true_eers, 2)
        resamples = rng.normal(measured[:, None], 2, (len(true_eers), 1000))
        low, high = interval_of_lowest(measured, resamples)
        ours.append(low <= min(true_eers) <= high)
        low, high = interval(resamples[measured.argmin()])
        winners.append(low <= min(true_eers) <= high)
    assert np.mean(ours) > 0.92
    assert len(set(true_eers)) > 1 or np.mean(winners) < 0.7
