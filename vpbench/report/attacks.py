"""The table of every attacker against every system."""

from vpbench.pipeline.plan import CONDITIONS
from vpbench.report.access import access
from vpbench.report.leaderboard import label, title
from vpbench.report.table import Table
from vpbench.report.verdict import Evidence
from vpbench.report.view import View


def attacks_table(evidence: Evidence, view: View) -> Table:
    header = ["System", "Attacker", "Trained on", "De-identification EER", "Unlinkability EER"]
    table = Table(title(evidence), header, "lllrr")
    table.notes += filter(None, [evidence.record.note])
    table.notes.append("In percent, with 95% intervals over speakers, and ± over attacker seeds.")
    for system, facts in evidence.record.systems.items():
        for name, attacker in evidence.record.attackers.items() if view.shows(system) else ():
            cells = [view.attack(evidence.attack(system, name, c)) for c in CONDITIONS]
            if name in facts.not_applicable:
                cells = ["not applicable"] * 2
            heard = "its output" if attacker.trained else "original"
            if shared := access(evidence.record, system, name):
                heard += f" ({shared})"
            table.rows.append([label(system), name, heard, *cells])
    return table
