"""Whether two systems really differ, by a paired bootstrap over speakers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vpbench.arrays import Array
from vpbench.metrics.intervals import interval
from vpbench.protocol.schema import CONDITIONS, CONTROL
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.tables.table import Table
from vpbench.report.tables.view import View
from vpbench.report.tables.wording import brackets, name_of, number
from vpbench.run_folder.resamples import Resamples

PRIVACY = "privacy_eer"


@dataclass(frozen=True)
class Comparison:
    """The last four are None where there are too few speakers for a test."""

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
    attacks = [attack for system in systems if (attack := results.strongest(system))]
    if len(attacks) == 2:
        series = [_verdicts(results, resamples, system) for system in systems]
        yield _tested(results.dataset, PRIVACY, [attack.ranking_eer for attack in attacks], series)
    for metric in results.metrics:
        if len(figures := [f for system in systems if (f := results.figure(system, metric))]) == 2:
            series = [resamples.load().get(figure) for figure in figures]
            yield _tested(results.dataset, metric, [figure.value for figure in figures], series)


def comparison_table(
    results: DatasetResults, resamples: Resamples, systems: Sequence[str], view: View
) -> Table:
    header = ["Metric", *systems, "Difference", "p", "Do they differ?"]
    name = f"{results.metadata.name}, {results.dataset}: {' against '.join(systems)}"
    table = Table(name, header, "lrrrrl")
    for row in comparisons(results, resamples, systems):
        places = view.places(row.metric)
        values = [number(value, places) for value in (row.first, row.second, row.difference)]
        values[2] += brackets(row.low, row.high, places)
        answer = {True: "yes", False: "not shown", None: "cannot be tested"}[row.differ]
        metric = "Privacy EER" if row.metric == PRIVACY else name_of(row.metric)
        table.rows.append([metric, *values, number(row.p, 3), answer])
    table.notes += filter(None, [results.metadata.note])
    table.notes.append(
        "A paired bootstrap over speakers, with 95% intervals, and no correction for testing "
        "several metrics. Each resample takes its own strongest attacker, and an EER above 50 "
        "counts as 100 minus itself. A difference that is not shown may still be there."
    )
    for system in (system for system in systems if system != CONTROL):
        table.notes += [f"{system} is unranked: {r}." for r in results.reasons_not_to_rank(system)]
    return table


def _verdicts(results: DatasetResults, resamples: Resamples, system: str) -> Array | None:
    """The system's privacy in each resample."""
    attacks = (results.attack(system, a, c) for a in results.metadata.attackers for c in CONDITIONS)
    series = []
    for attack in filter(None, attacks):
        if (eers := resamples.load().get(attack.figure)) is None:
            return None
        # Draws are means over seeds, which are folded one by one for the verdict.
        offset = attack.ranking_eer - min(attack.figure.value, 100 - attack.figure.value)
        series.append(np.minimum(eers, 100 - eers) + offset)
    return np.asarray(np.min(series, axis=0))


def _tested(
    dataset: str, metric: str, values: Sequence[float], series: Sequence[Array | None]
) -> Comparison:
    (first, second), (ours, theirs) = values, series
    known = (dataset, metric, first, second, round(first - second, 6))
    if ours is None or theirs is None:
        return Comparison(*known)
    differences = ours.astype(float) - theirs
    differences = differences[~np.isnan(differences)]
    low, high = interval(differences)
    rarer = min((differences <= 0).sum(), (differences >= 0).sum())
    p = min(1.0, 2 * (int(rarer) + 1) / (len(differences) + 1))
    return Comparison(*known, round(low, 4), round(high, 4), round(p, 4), not low <= 0 <= high)
