"""The challenge's kind of ranking: by intelligibility, within bands of privacy."""

from collections.abc import Sequence
from itertools import groupby

from vpbench.protocol.schema import CONTROL
from vpbench.ranking.flags import dataset_flags
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.tables.leaderboard import Standing, standing_notes, standings, title
from vpbench.report.tables.table import Table
from vpbench.report.tables.view import View


def bands_table(results: DatasetResults, bands: Sequence[float], view: View) -> Table:
    def band(standing: Standing) -> float:
        assert standing.attack
        return max((edge for edge in bands if standing.attack.ranking_eer >= edge), default=0)

    header = ["Band of EER", "#", "System", "Privacy EER ↑", "Word or character errors ↓"]
    table = Table(title(results), header, "lllrr")
    table.notes += filter(None, [results.metadata.note])
    table.notes.append("In percent. Within a band of privacy, fewer errors rank higher.")
    table.notes += [f"All systems: {flag}." for flag in dataset_flags(results)]
    everyone = [standing for standing in standings(results) if standing.system != CONTROL]
    for edge, members in groupby((s for s in everyone if s.rank), band):
        top = min((other for other in bands if other > edge), default=None)
        name = f"{edge:g} or more" if top is None else f"{edge:g} to {top:g}"
        own = {standing.system: standing for standing in members}
        errors = {system: f.value for system in own if (f := results.word_errors(system))}
        for system in filter(view.shows, sorted(own, key=lambda s: errors.get(s, float("inf")))):
            rank = 1 + sum(e < errors[system] for e in errors.values()) if system in errors else "-"
            if rank == 1 and len(errors) > 1:
                table.bold.add((len(table.rows), 4))
            figures = view.attack(own[system].attack), view.figure(results.word_errors(system))
            table.rows.append([name, str(rank), system, *figures])
    for standing in (standing for standing in everyone if view.shows(standing.system)):
        table.notes += standing_notes(results, standing)
    return table
