"""The table of a paired test of two systems."""

from collections.abc import Sequence

from vpbench.protocol.layout import PRIVACY
from vpbench.protocol.schema import CONTROL
from vpbench.ranking.significance import Comparison, compare
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.tables.leaderboard import run_notes
from vpbench.report.tables.table import Table
from vpbench.report.tables.view import View
from vpbench.report.tables.wording import brackets, name_of, number

ANSWERS = {True: "yes", False: "not shown", None: "cannot be tested"}


def comparisons(results: DatasetResults, systems: Sequence[str]) -> list[Comparison]:
    """Returns a test of two systems' privacy, and of each utility metric that both have."""
    first, second = systems
    tests = [compare(results, metric, first, second) for metric in (PRIVACY, *results.metrics)]
    return [test for test in tests if test]


def comparison_table(results: DatasetResults, systems: Sequence[str], view: View) -> Table:
    header = ["Metric", *map(view.name, systems), "Difference", "p", "Do they differ?"]
    title = f"{results.metadata.name}, {results.dataset}: {' against '.join(systems)}"
    table = Table(title, header, "lrrrrl", notes=run_notes(results.metadata))
    for test in comparisons(results, systems):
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
