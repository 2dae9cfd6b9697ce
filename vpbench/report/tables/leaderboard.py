"""The ranking of the systems on each evaluation set, as rows of data and as a table to read.

EER is the equal error rate, and WER the word error rate.
"""

from collections.abc import Iterator, Sequence

from vpbench.problems import join_names
from vpbench.protocol.schema import CONDITIONS, CONTROL
from vpbench.ranking.flags import dataset_flags
from vpbench.ranking.knowledge import knowledge_notes
from vpbench.ranking.significance import has_paired_tests
from vpbench.ranking.standings import NO_BETTER, Standing, standings
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.tables.caveats import add_caveats
from vpbench.report.tables.columns import ATTACKER_KINDS, WORST_CASE, Column, columns, metric_row
from vpbench.report.tables.table import Note, Table
from vpbench.report.tables.view import View
from vpbench.run_folder.metadata import ResultRow, RunMetadata

LEGEND = (
    "EER and WER in percent. A higher EER is more private, up to 50; above that it is ranked as "
    "100 minus itself. Brackets: 95% interval over speakers."
)
PAIRED = "Systems that a paired test does not tell apart share a rank."
UNPAIRED = "The run's resamples are gone, so systems whose intervals overlap share a rank."
#: What a title calls the trials, by the rule that made them.
TRIAL_NAMES = {
    "same-gender": "same-gender trials",
    "list": "listed trials",
    "pairs": "listed trials",
}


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
    if standing.is_no_better:
        notes.insert(0, NO_BETTER)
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
    table = Table(title(results), ["#", view.name("system", "System")], "ll", keys=2)
    for row, standing in enumerate(shown):
        name = view.label(standing.system)
        if standing.is_no_better:
            name = view.name(standing.system, suffix=f" ({NO_BETTER})")
        table.rows.append([str(standing.rank or "-"), name])
        if standing.rank:
            table.values[row, 0] = standing.rank
    for column in chosen:
        _add_column(table, column, shown, view)

    keys = [column.key for column in chosen]
    table.notes += [*run_notes(metadata), *_legend(table, results, chosen, shown)]
    table.notes += view.significance_notes()
    figure_column = 2 + keys.index("privacy") if "privacy" in keys else len(table.header) - 1
    add_caveats(table, results, shown, (1, figure_column), view)
    remarks = _variant_notes(metadata)
    if results.has_attacks:
        ranked = [name for name, each in metadata.attackers.items() if not each.is_floor]
        remarks += [*knowledge_notes(metadata, ranked), *_floor_notes(results, shown, view)]
    table.notes += [Note.of("remark", remark) for remark in remarks]
    return table


def _legend(
    table: Table, results: DatasetResults, chosen: Sequence[Column], shown: Sequence[Standing]
) -> Iterator[str]:
    """Yields what the table's own columns need explained."""
    keys = {column.key for column in chosen}
    sentences = [LEGEND if results.has_attacks else "Rates are in percent."]
    if results.has_attacks:
        sentences.append(PAIRED if has_paired_tests(results) else UNPAIRED)
    if keys.intersection(ATTACKER_KINDS):
        sentences.append("Pairs: de-identification / unlinkability.")
    if table.bold:
        sentences.append("Bold: the best of the ranked systems; for privacy, all of rank 1.")
    if any(each.attack and each.attack.sd is not None for each in shown):
        sentences.append("± is the deviation over attacker seeds.")
    yield " ".join(sentences)
    if keys.intersection(WORST_CASE):
        yield "Each measure of scores is its least private value over all attacks."
    for column in chosen:
        if chance := results.row(CONTROL, f"{column.key}_chance"):
            yield f"{column.name}: chance is {chance.value:.1f}."


def _add_column(table: Table, column: Column, shown: Sequence[Standing], view: View) -> None:
    """Adds a column, in which the best ranked systems are bold unless all print the same."""
    index = len(table.header)
    table.header.append(column.header(view))
    table.align += "l" if column.key == "attacker" else "r"
    places = view.places("eer" if column.key in ("privacy", *ATTACKER_KINDS) else column.key)
    merits: dict[int, float] = {}
    for row, standing in enumerate(shown):
        text, value = column.cell(standing.system)
        table.rows[row].append(text)
        if value is None:
            continue
        table.values[row, index] = value
        if standing.rank and column.key == "privacy":
            merits[row] = -standing.rank
        elif standing.rank:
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


def run_notes(metadata: RunMetadata) -> list[str]:
    """Returns what goes with every table: the protocol's own note, and a word on --limit."""
    notes = [metadata.note] if metadata.note else []
    if metadata.limit:
        notes.insert(0, f"NO VERDICT: --limit {metadata.limit} only tries the protocol out.")
    return notes


def _floor_notes(results: DatasetResults, shown: Sequence[Standing], view: View) -> list[str]:
    eers: dict[str, dict[str, list[str]]] = {}  # by attacker, the systems with each value
    for standing in reversed(shown):  # the control first
        for attack in results.floors(standing.system):
            by_value = eers.setdefault(attack.attacker, {})
            by_value.setdefault(view.value_text(attack.eer), []).append(standing.system)
    notes = []
    for name, by_value in eers.items():
        texts = [f"{value} on {join_names(systems, 3)}" for value, systems in by_value.items()]
        notes.append(
            f"Outside the ranking, {name} shows the floor that the corpus itself sets, whatever "
            f"the voice: an EER of {'; '.join(texts) if len(texts) > 1 else min(by_value)}."
        )
        notes += knowledge_notes(results.metadata, [name])
    return notes


def _variant_notes(metadata: RunMetadata) -> list[str]:
    plugins = [(name, attacker.plugin) for name, attacker in metadata.attackers.items()]
    plugins += metadata.encoders.items()
    plugins += metadata.utility.items()
    return [f"{name} is a variant: {plugin.variant}." for name, plugin in plugins if plugin.variant]
