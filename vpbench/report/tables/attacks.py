"""The table of every attacker's equal error rates (EERs) against every system."""

from vpbench.protocol.schema import CONDITIONS
from vpbench.ranking.knowledge import knowledge_notes
from vpbench.ranking.threat_model import threat_model
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.tables.leaderboard import run_notes, title
from vpbench.report.tables.table import Table
from vpbench.report.tables.view import View


def attacks_table(results: DatasetResults, view: View) -> Table:
    metadata = results.metadata
    header = ["System", "Attacker", "Trained on", "De-identification EER", "Unlinkability EER"]
    table = Table(title(results), header, "lllrr", notes=run_notes(metadata), keys=2)
    table.notes.append("In percent, with 95% intervals over speakers, and ± over attacker seeds.")
    table.notes += knowledge_notes(metadata, metadata.attackers)
    for system in metadata.systems:
        if view.shows(system) and results.has_attacks:
            table.rows += [_row(results, system, name, view) for name in metadata.attackers]
    return table


def _row(results: DatasetResults, system: str, attacker: str, view: View) -> list[str]:
    metadata = results.metadata
    trained_on = "its output" if metadata.attackers[attacker].trained else "original"
    if systems := metadata.attackers[attacker].train_systems:
        trained_on = " + ".join(systems)
    if metadata.attackers[attacker].is_floor:
        trained_on += " (a floor, not ranked)"
    if model := threat_model(metadata, system, attacker):
        trained_on += f" ({model})"
    row = [view.label(system), view.name(attacker), trained_on]
    for condition in CONDITIONS:
        if attacker in metadata.systems[system].not_applicable:
            row.append("not applicable")
        else:
            row.append(view.attack_text(results.attack(system, attacker, condition)))
    return row
