"""Whether two systems really differ, by a paired bootstrap over speakers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vpbench.arrays import Array
from vpbench.metrics.intervals import interval
from vpbench.protocol.layout import PRIVACY
from vpbench.protocol.schema import CONTROL
from vpbench.ranking.selection import leak_among_seeds
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.tables.leaderboard import run_notes
from vpbench.report.tables.table import Table
from vpbench.report.tables.view import View
from vpbench.report.tables.wording import brackets, name_of, number
from vpbench.run_folder.resamples import Resamples

ANSWERS = {True: "yes", False: "not shown", None: "cannot be tested"}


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


def comparisons(
    results: DatasetResults, resamples: Resamples, systems: Sequence[str]
) -> Iterator[Comparison]:
    """Yields a test of two systems' privacy, and of each utility metric that both have."""
    first, second = systems
    first_attack, second_attack = results.strongest(first), results.strongest(second)
    if first_attack and second_attack:
        values = (first_attack.ranking_eer, second_attack.ranking_eer)
        resampled = [_resampled_privacy(results, resamples, system) for system in systems]
        yield _paired_test(results.dataset, PRIVACY, values, resampled)
    for metric in results.metrics:
        first_row, second_row = results.row(first, metric), results.row(second, metric)
        if first_row and second_row:
            values = (first_row.value, second_row.value)
            resampled = [resamples.load().get(row) for row in (first_row, second_row)]
            yield _paired_test(results.dataset, metric, values, resampled)


def comparison_table(
    results: DatasetResults, resamples: Resamples, systems: Sequence[str], view: View
) -> Table:
    header = ["Metric", *systems, "Difference", "p", "Do they differ?"]
    title = f"{results.metadata.name}, {results.dataset}: {' against '.join(systems)}"
    table = Table(title, header, "lrrrrl", notes=run_notes(results.metadata))
    for test in comparisons(results, resamples, systems):
        places = view.places(test.metric)
        table.rows.append(
            [
                name_of(test.metric),
                number(test.first, places),
                number(test.second, places),
                number(test.difference, places) + brackets(test.low, test.high, places),
                number(test.p, 3),
                ANSWERS[test.differ],
            ]
        )
    table.notes.append(
        "A paired bootstrap over speakers, with 95% intervals, and no correction for testing "
        "several metrics. Each resample takes its own strongest attacker, and an EER above 50 "
        "counts as 100 minus itself. A difference that is not shown may still be there."
    )
    for system in systems:
        if system != CONTROL:
            reasons = results.reasons_not_to_rank(system)
            table.notes += [f"{system} is unranked: {reason}." for reason in reasons]
    return table


def _resampled_privacy(results: DatasetResults, resamples: Resamples, system: str) -> Array | None:
    """Returns the system's privacy in each resample, or None if an attack has no resamples."""
    by_attack = []
    for attack in results.attacks(system):
        if attack.eer not in resamples.load():
            return None
        eers = np.array([resamples.load()[part] for part in attack.parts])
        by_attack.append(np.minimum(eers, 100 - eers).mean(axis=0) - leak_among_seeds(attack))
    return np.asarray(np.min(by_attack, axis=0))


def _paired_test(
    dataset: str, metric: str, values: tuple[float, float], resampled: Sequence[Array | None]
) -> Comparison:
    first, second = values
    untested = Comparison(dataset, metric, first, second, round(first - second, 6))
    first_resampled, second_resampled = resampled
    if first_resampled is None or second_resampled is None:
        return untested
    differences = first_resampled.astype(float) - second_resampled
    differences = differences[~np.isnan(differences)]
    low, high = interval(differences)
    rarer_sign = int(min((differences <= 0).sum(), (differences >= 0).sum()))
    p = min(1.0, 2 * (rarer_sign + 1) / (len(differences) + 1))
    differ = not low <= 0 <= high
    return replace(untested, low=round(low, 4), high=round(high, 4), p=round(p, 4), differ=differ)
