"""The table of privacy against an attacker who has several utterances of the unknown speaker."""

from collections.abc import Sequence

from vpbench.csvfile import csv_text
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.tables.leaderboard import run_notes, shown_standings
from vpbench.report.tables.table import Table
from vpbench.report.tables.view import View


def pools_table(results: DatasetResults, view: View) -> Table | None:
    """Returns each system's strongest attack for each number of trial utterances."""
    groups = results.pool_groups()
    if len(groups) == 1:
        return None
    header = ["System", *(f"{size} utterance{'s' if size > 1 else ''}" for size in groups)]
    title = f"{results.metadata.name}, {results.dataset}: privacy EER with several utterances"
    table = Table(title, header, "l" + "r" * len(groups), notes=run_notes(results.metadata))
    table.notes.append(
        "The equal error rate (EER) in percent of the strongest attacker, when it has that many "
        "trial utterances of the unknown speaker. Brackets: 95% interval over speakers. Systems "
        "are ranked on single utterances."
    )
    for standing in shown_standings(results, view):
        attacks = [results.verdict(standing.system, group) for group in groups.values()]
        table.rows.append([view.label(standing.system), *map(view.attack_text, attacks)])
        table.notes += [f"{standing.system} is unranked: {why}." for why in standing.unranked]
    return table


def pools_csv(datasets: Sequence[DatasetResults], view: View) -> str:
    """Returns the same as numbers, with a line for each set, system and number of utterances."""
    lines = []
    for results in datasets:
        for standing in shown_standings(results, view):
            for size, group in results.pool_groups().items():
                if attack := results.verdict(standing.system, group):
                    where = (results.dataset, standing.system, size)
                    eer = (attack.eer.value, attack.eer.low, attack.eer.high)
                    lines.append((*where, *eer, attack.attacker, attack.condition))
    header = "dataset system utterances privacy_eer low high attacker condition"
    return csv_text(header.split(), lines)
