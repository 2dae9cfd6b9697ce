"""The VoicePrivacy Challenge's kind of ranking: by intelligibility, within bands of privacy.

A band is a range of the equal error rate (EER).
"""

import math
from collections.abc import Sequence

from vpbench.protocol.schema import CONTROL
from vpbench.ranking.flags import marked_flags
from vpbench.ranking.knowledge import knowledge_notes
from vpbench.ranking.standings import standings
from vpbench.ranking.verdict import Attack, DatasetResults
from vpbench.report.tables.caveats import add_caveats, doubts_about
from vpbench.report.tables.leaderboard import run_notes, title
from vpbench.report.tables.table import Note, Table
from vpbench.report.tables.view import View

HEADER = ("Band of EER", "#", "System", "Privacy EER ↑", "Word or character errors ↓")
ERRORS_COLUMN = 4


def bands_table(results: DatasetResults, edges: Sequence[float], view: View) -> Table:
    """Returns the ranked systems band by band. `edges` are the EERs at which a band starts."""
    metadata = results.metadata
    table = Table(title(results), list(HEADER), "lllrr", notes=run_notes(metadata), keys=3)
    table.notes.append("In percent. Within a band of privacy, fewer errors rank higher.")
    table.notes += knowledge_notes(metadata, metadata.attackers)
    bands: dict[str, dict[str, Attack]] = {}
    by_system = {standing.system: standing for standing in standings(results)}
    for standing in by_system.values():
        if standing.rank and standing.attack:
            name = _band_name(standing.attack.ranking_eer, edges)
            bands.setdefault(name, {})[standing.system] = standing.attack
        elif standing.system != CONTROL and view.shows(standing.system):
            for flag in doubts_about(results, standing)[: len(standing.unranked)]:
                table.notes.append(Note.of("doubt", f"{standing.system} is {flag}."))
    systems = []
    for name, attacks in bands.items():
        systems += _add_band(table, name, attacks, results, view)
    add_caveats(table, results, [by_system[system] for system in systems], (2, 3), view)
    return table


def _band_name(eer: float, edges: Sequence[float]) -> str:
    bottom = max((edge for edge in edges if edge <= eer), default=0)
    top = min((edge for edge in edges if edge > bottom), default=None)
    return f"{bottom:g} or more" if top is None else f"{bottom:g} to {top:g}"


def _add_band(
    table: Table, name: str, attacks: dict[str, Attack], results: DatasetResults, view: View
) -> list[str]:
    """Adds a row for each system in `attacks`, which has the strongest attack on each.

    Returns those systems, in the order of their rows.
    """
    errors = {}
    for system in attacks:
        if row := results.word_errors(system):
            errors[system] = row.value
    shown = sorted(filter(view.shows, attacks), key=lambda system: errors.get(system, math.inf))
    for system in shown:
        rank = None
        if system in errors:
            rank = 1 + sum(other < errors[system] for other in errors.values())
        if rank == 1 and len(errors) > 1:
            table.bold.add((len(table.rows), ERRORS_COLUMN))
        privacy = view.attack_text(attacks[system]) + "".join(marked_flags(results))
        utility = view.value_text(results.word_errors(system))
        table.rows.append([name, str(rank or "-"), view.name(system), privacy, utility])
    return shown
