"""The table of every attacker against every system."""

from vpbench.protocol.schema import CONDITIONS
from vpbench.ranking.threat_model import threat_model
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.tables.leaderboard import label, title
from vpbench.report.tables.table import Table
from vpbench.report.tables.view import View


def attacks_table(results: DatasetResults, view: View) -> Table:
    header = ["System", "Attacker", "Trained on", "De-identification EER", "Unlinkability EER"]
    table = Table(title(results), header, "lllrr")
    table.notes += filter(None, [results.metadata.note])
    table.notes.append("In percent, with 95% intervals over speakers, and ± over attacker seeds.")
    for system, facts in results.metadata.systems.items():
        for name, attacker in results.metadata.attackers.items() if view.shows(system) else ():
            cells = [view.attack(results.attack(system, name, c)) for c in CONDITIONS]
            if name in facts.not_applicable:
                cells = ["not applicable"] * 2
            heard = "its output" if attacker.trained else "original"
            if shared := threat_model(results.metadata, system, name):
                heard += f" ({shared})"
            table.rows.append([label(system), name, heard, *cells])
    return table
