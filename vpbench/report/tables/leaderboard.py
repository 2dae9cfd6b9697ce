"""The ranking of the systems on each evaluation set, as rows of data and as a table to read.

EER is the equal error rate, and WER the word error rate.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from vpbench.protocol.schema import CONDITIONS, CONTROL
from vpbench.ranking.flags import dataset_flags, system_flags
from vpbench.ranking.knowledge import knowledge_notes
from vpbench.ranking.verdict import Attack, DatasetResults
from vpbench.report.tables.columns import ATTACKER_KINDS, WORST_CASE, Column, columns, metric_row
from vpbench.report.tables.table import Table
from vpbench.report.tables.view import View
from vpbench.run_folder.metadata import ResultRow, RunMetadata

LEGEND = (
    "EER and WER in percent. A higher EER is more private, up to 50; above that it is ranked as "
    "100 minus itself. Brackets: 95% interval over speakers. Pairs: de-identification / "
    "unlinkability. Bold: the best of the ranked systems, whether or not it differs from the next."
)
#: What a title calls the trials, by the rule that made them.
TRIAL_NAMES = {
    "same-gender": "same-gender trials",
    "list": "listed trials",
    "pairs": "listed trials",
}


@dataclass(frozen=True)
class Standing:
    """A system's place on the leaderboard of one evaluation set.

    Attributes:
        system: its name.
        rank: 1 for the most private. None for the control, and for an unranked system.
        attack: the strongest attack on it.
        unranked: the reasons why it has no rank.
        flags: the reasons to doubt its results.
    """

    system: str
    rank: int | None
    attack: Attack | None
    unranked: list[str]
    flags: list[str]

    @property
    def status(self) -> str:
        if self.system == CONTROL:
            return "control"
        return "ranked" if self.rank else "unranked"


def standings(results: DatasetResults) -> list[Standing]:
    """Returns every system: the most private first, then the unranked, then the control."""
    systems = [name for name in results.metadata.systems if name != CONTROL]
    reasons = {system: results.reasons_not_to_rank(system) for system in systems}
    reasons[CONTROL] = [f"failed: {text}" for text in results.metadata.systems[CONTROL].failures]
    attacks = {system: results.verdict(system) for system in reasons}
    privacy = {}
    for system in systems:
        attack = attacks[system]
        if attack and not reasons[system]:
            privacy[system] = attack.ranking_eer
    ranks = {}
    for system, own in privacy.items():
        ranks[system] = 1 + sum(other > own for other in privacy.values())
    ranked = sorted(ranks, key=lambda system: ranks[system])
    unranked = [system for system in systems if system not in ranks]
    found = []
    for system in (*ranked, *unranked, CONTROL):
        flags: list[str] = list(system_flags(results, system))
        found.append(Standing(system, ranks.get(system), attacks[system], reasons[system], flags))
    return found


def shown_standings(results: DatasetResults, view: View) -> list[Standing]:
    """Returns the standings of the systems that the reader chose. Their ranks are among all."""
    return [standing for standing in standings(results) if view.shows(standing.system)]


def leaderboard_rows(datasets: Sequence[DatasetResults], view: View) -> list[dict[str, object]]:
    """Returns the rows of leaderboard.csv: one for each evaluation set and system."""
    usual = ["privacy", "attacker", *ATTACKER_KINDS]
    for results in datasets:
        usual += [metric for metric in results.metrics if metric not in usual]
    rows = []
    for results in datasets:
        for standing in shown_standings(results, view):
            rows.append(_csv_row(results, standing, view.columns or usual, view))
    return rows


def _csv_row(
    results: DatasetResults, standing: Standing, keys: Sequence[str], view: View
) -> dict[str, object]:
    row: dict[str, object] = {
        "dataset": results.dataset,
        "rank": standing.rank,
        "system": standing.system,
        "status": standing.status,
    }
    for key in keys:
        for name, value in _column_fields(key, results, standing, view).items():
            if isinstance(value, float) and view.decimals is not None:
                value = round(value, view.decimals)
            row.setdefault(name, value)
    notes = [*standing.unranked, *standing.flags, *dataset_flags(results)]
    row["flags"] = "; ".join(run_notes(results.metadata) + notes)
    return row


def _column_fields(
    key: str, results: DatasetResults, standing: Standing, view: View
) -> dict[str, object]:
    """Returns the CSV fields that stand for one column of the table."""
    if key == "privacy":
        return _privacy_fields(standing, view)
    if key == "attacker":
        if standing.attack is None:
            return {"attacker": None, "condition": None}
        return {"attacker": standing.attack.attacker, "condition": standing.attack.condition}
    if key not in ATTACKER_KINDS:
        return _value_fields(key, metric_row(key, results, standing.system), view)
    fields: dict[str, object] = {}
    for condition in CONDITIONS:
        attack = results.strongest(standing.system, ATTACKER_KINDS[key], [condition])
        fields |= _value_fields(f"{key}_{condition}_eer", attack.eer if attack else None, view)
    return fields


def _privacy_fields(standing: Standing, view: View) -> dict[str, object]:
    """`privacy_eer` is as measured. `ranked_as` counts an EER above 50 as 100 minus itself."""
    attack = standing.attack
    fields: dict[str, object] = {"privacy_eer": attack.eer.value if attack else None}
    if view.intervals is not False:
        fields["low"] = attack.eer.low if attack else None
        fields["high"] = attack.eer.high if attack else None
    fields["seed_sd"] = attack.sd if attack else None
    fields["ranked_as"] = round(attack.ranking_eer, 6) if attack and standing.rank else None
    return fields


def _value_fields(name: str, row: ResultRow | None, view: View) -> dict[str, object]:
    fields: dict[str, object] = {name: row.value if row else None}
    if view.intervals:
        fields[f"{name}_low"] = row.low if row else None
        fields[f"{name}_high"] = row.high if row else None
    return fields


def leaderboard_table(results: DatasetResults, view: View) -> Table:
    """Returns the leaderboard of one evaluation set, with its notes and flags."""
    metadata = results.metadata
    shown = shown_standings(results, view)
    chosen = columns(results, view)
    table = Table(title(results), ["#", "System"], "ll")
    for row, standing in enumerate(shown):
        table.rows.append([str(standing.rank or "-"), label(standing.system)])
        if standing.rank:
            table.values[row, 0] = standing.rank
    for column in chosen:
        _add_column(table, column, shown, view)

    table.notes += [*run_notes(metadata), LEGEND]
    if any(column.key in WORST_CASE for column in chosen):
        table.notes.append("Each measure of scores is its least private value over all attacks.")
    for column in chosen:
        if chance := results.row(CONTROL, f"{column.key}_chance"):
            table.notes.append(f"{column.name}: chance is {chance.value:.1f}.")
    table.notes += knowledge_notes(metadata, metadata.attackers)
    table.notes += _floor_notes(results, shown, view)
    table.notes += dataset_notes(results)
    for standing in shown:
        table.notes += standing_notes(results, standing)
    table.notes += _variant_notes(metadata)
    return table


def _add_column(table: Table, column: Column, shown: Sequence[Standing], view: View) -> None:
    """Adds a column, in which the best ranked systems are bold unless all print the same."""
    index = len(table.header)
    table.header.append(column.header)
    table.align += "l" if column.key == "attacker" else "r"
    places = view.places("eer" if column.key in ("privacy", *ATTACKER_KINDS) else column.key)
    merits = {}
    for row, standing in enumerate(shown):
        text, value = column.cell(standing.system)
        table.rows[row].append(text)
        if value is None:
            continue
        table.values[row, index] = value
        if standing.rank:
            merits[row] = round(column.direction * value, places)
    if len(set(merits.values())) > 1:
        best = max(merits.values())
        table.bold |= {(row, index) for row, merit in merits.items() if merit == best}


def title(results: DatasetResults) -> str:
    """Returns a table's title, which names the run, the evaluation set and its trials."""
    dataset = results.metadata.evals[results.dataset]
    if not dataset.enrol.utterances:
        return (
            f"{results.metadata.name}, {results.dataset}: {dataset.trial.utterances:,} utterances"
        )
    count = dataset.target_trials + dataset.nontarget_trials
    trials = TRIAL_NAMES.get(dataset.rule, "trials")
    group = "pooled" if results.group == "all" else "mean of the genders"
    return f"{results.metadata.name}, {results.dataset}: {count:,} {trials}, {group}"


def label(system: str) -> str:
    return f"{CONTROL} (unprotected)" if system == CONTROL else system


def run_notes(metadata: RunMetadata) -> list[str]:
    """Returns what goes with every table: the protocol's own note, and a word on --limit."""
    notes = [metadata.note] if metadata.note else []
    if metadata.limit:
        notes.insert(0, f"NO VERDICT: --limit {metadata.limit} only tries the protocol out.")
    return notes


def dataset_notes(results: DatasetResults) -> list[str]:
    return [f"All systems: {flag}." for flag in dataset_flags(results)]


def standing_notes(results: DatasetResults, standing: Standing) -> list[str]:
    """Returns a sentence for each reason why a system is unranked, and one with all else."""
    metadata = results.metadata.systems[standing.system]
    remarks = list(standing.flags)
    if standing.attack and standing.attack.sd is not None:
        remarks.append("± is the deviation over attacker seeds")
    strongest = results.strongest(standing.system)
    if strongest and strongest.hidden_leak:
        remarks.append(
            f"the measured EER of {strongest.eer.value:.1f} is a mean of genders or seeds on both "
            "sides of 50, so those above 50 were counted as 100 minus themselves"
        )
    if metadata.plugin and metadata.plugin.variant:
        remarks.append(f"a variant: {metadata.plugin.variant}")
    if metadata.changes_voice and results.row(standing.system, "pesq_wb"):
        remarks.append("it changes the voice on purpose, which PESQ punishes")
    attackers = results.metadata.attackers
    names = ", ".join(name for name in metadata.not_applicable if not attackers[name].is_floor)
    if names and standing.system != CONTROL:
        remarks.append(f"not applicable, as it draws no targets: {names}")
    notes = [f"{standing.system} is unranked: {reason}." for reason in standing.unranked]
    if remarks:
        notes.append(f"{standing.system}: {'; '.join(remarks)}.")
    return notes


def _floor_notes(results: DatasetResults, shown: Sequence[Standing], view: View) -> list[str]:
    by_attacker: dict[str, list[str]] = {}
    for standing in reversed(shown):  # the control first
        for attack in results.floors(standing.system):
            text = f"{view.value_text(attack.eer)} on {standing.system}"
            by_attacker.setdefault(attack.attacker, []).append(text)
    return [
        f"Outside the ranking, {name} shows the floor that the corpus itself sets, whatever the "
        f"voice: an EER of {', '.join(texts)}."
        for name, texts in by_attacker.items()
    ]


def _variant_notes(metadata: RunMetadata) -> list[str]:
    plugins = [(name, attacker.plugin) for name, attacker in metadata.attackers.items()]
    plugins += metadata.encoders.items()
    plugins += metadata.utility.items()
    return [f"{name} is a variant: {plugin.variant}." for name, plugin in plugins if plugin.variant]
