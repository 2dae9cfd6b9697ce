"""The tables of what else leaks: inferred attributes, groups of speakers, and gallery sizes.

EER is the equal error rate, and UAR the unweighted average recall.
"""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace

from vpbench.csvfile import csv_text
from vpbench.protocol.schema import CONDITIONS, CONTROL
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.tables.leaderboard import run_notes, shown_standings
from vpbench.report.tables.table import Table
from vpbench.report.tables.view import View
from vpbench.report.tables.wording import display
from vpbench.run_folder.metadata import ResultRow

GALLERY_MEASURES = {"linkability": "Linked", "singling_out": "Singled out"}


def attributes_table(results: DatasetResults, view: View) -> Table | None:
    """Returns each attribute attack's UAR on each system, above clear speech and chance."""
    metadata = results.metadata
    names = [name for name in metadata.attributes if results.row(CONTROL, "uar", name)]
    if not names:
        return None
    title = f"{metadata.name}, {results.dataset}: attributes that an attacker infers"
    header = ["System", *(f"{name} UAR ↓" for name in names)]
    table = Table(title, header, "l" + "r" * len(names), notes=run_notes(metadata))
    for standing in shown_standings(results, view):
        rows = [results.row(standing.system, "uar", name) for name in names]
        table.rows.append(
            [view.label(standing.system), *map(_with_intervals(view).value_text, rows)]
        )
    chances = [results.row(CONTROL, "uar_chance", name) for name in names]
    table.rows.append(["chance", *map(view.value_text, chances)])
    table.notes.append(
        "Unweighted average recall (UAR) in percent: the mean over the classes of the share that "
        "is inferred correctly. The nearer to chance, the better hidden; far below it is a leak "
        "too. Brackets: 95% interval over speakers."
    )
    return table


def groups_table(results: DatasetResults, view: View) -> Table | None:
    """Returns each system's privacy and utility in each group of `group_by`."""
    groups, metadata = results.label_groups(), results.metadata
    if not groups:
        return None
    metrics = results.shown_metrics
    header = ["System", "Group", *(["Privacy EER ↑"] if results.has_attacks else [])]
    header += [display(name, metadata).header for name in metrics]
    title = f"{metadata.name}, {results.dataset}: results by group"
    table = Table(title, header, "ll" + "r" * (len(header) - 2), notes=run_notes(metadata), keys=2)
    table.notes.append(
        "A group's privacy is the equal error rate (EER) of the attacker that is strongest on its "
        "trial utterances. Brackets: 95% interval over speakers, which takes three of them. The "
        "worst of many groups or speakers is partly bad luck."
    )
    view = _with_intervals(view)
    for standing in shown_standings(results, view):
        system = standing.system
        for group in groups:
            cells = [view.label(system), group.replace("=", ": ", 1)]
            if results.has_attacks:
                cells.append(view.attack_text(results.verdict(system, group)))
            for name in metrics:
                row = results.rows.get((system, "", name, group))
                cells.append(view.value_text(row, display(name, metadata).decimals))
            table.rows.append(cells)
        if system != CONTROL and (worst := worst_protected(results, system)):
            table.notes.append(f"{system}: {worst}.")
    return table


def worst_protected(results: DatasetResults, system: str) -> str:
    """Names the group and the speaker with the lowest EER, or returns "" if there is neither."""
    attacks = filter(None, (results.verdict(system, group) for group in results.label_groups()))
    parts = []
    if worst := min(attacks, key=lambda attack: attack.ranking_eer, default=None):
        group = worst.eer.group.replace("=", ": ", 1)
        parts.append(f"the worst-protected group is {group} (EER {worst.ranking_eer:.1f})")
    if speaker := results.metadata.systems[system].worst_speakers.get(results.dataset):
        name, eer, trials = speaker
        parts.append(
            f"the worst-protected speaker is {name} (EER {eer:.1f}, on {trials} utterances)"
        )
    return ", and ".join(parts)


def gallery_table(results: DatasetResults, view: View) -> Table | None:
    """Returns linkability and singling out by gallery size, at their worst over all attacks."""
    sizes, metadata = results.gallery_sizes(), results.metadata
    if not sizes:
        return None
    title = f"{metadata.name}, {results.dataset}: linkability and singling out by gallery size"
    header = ["System", "Speakers", *(f"{name} ↓" for name in GALLERY_MEASURES.values())]
    table = Table(title, header, "lrrr", notes=run_notes(metadata), keys=2)
    for standing in shown_standings(results, view):
        for size in sizes:
            rows = [gallery_risk(results, standing.system, name, size) for name in GALLERY_MEASURES]
            texts = [_with_intervals(view).value_text(row, 1) for row in rows]
            table.rows.append([view.label(standing.system), str(size), *texts])
    for size in sizes:
        texts = [f"{gallery_chance(name, size):.1f}" for name in GALLERY_MEASURES]
        table.rows.append(["chance", str(size), *texts])
    table.notes.append(
        "In percent, under the attacker that does best on each (Vauquier et al. 2025). Linked: an "
        "utterance's own speaker scores highest among that many. Singled out: a threshold lets "
        "exactly one of that many speakers pass. Brackets: that attacker's 95% interval over "
        "speakers."
    )
    return table


def gallery_risk(results: DatasetResults, system: str, measure: str, size: int) -> ResultRow | None:
    """Returns the highest value of a measure over all attacks."""
    rows = []
    for name, attacker in results.metadata.attackers.items():
        for condition in () if attacker.is_floor else CONDITIONS:
            rows.append(
                results.rows.get((system, name, f"{condition}_{measure}", f"gallery-{size}"))
            )
    return max(filter(None, rows), key=lambda row: row.value, default=None)


def gallery_chance(measure: str, size: int) -> float:
    """What a guessing attacker gets, in percent. For singling out, it tends to 1/e, or 37%."""
    return 100 / size if measure == "linkability" else 100 * (1 - 1 / size) ** (size - 1)


def further_csv(name: str, datasets: Sequence[DatasetResults], view: View) -> str:
    """Returns the values of one of these tables as numbers, in the columns of results.csv."""
    rows: list[ResultRow | None] = []
    for results in datasets:
        for standing in shown_standings(results, view):
            rows += _values(name, results, standing.system)
    lines = [astuple(row) for row in rows if row]
    return csv_text(list(ResultRow.__annotations__), lines)


def _values(name: str, results: DatasetResults, system: str) -> Iterator[ResultRow | None]:
    if name == "attributes":
        for attribute in results.metadata.attributes:
            yield from (results.row(system, each, attribute) for each in ("uar", "uar_chance"))
    elif name == "gallery":
        for size in results.gallery_sizes():
            yield from (gallery_risk(results, system, each, size) for each in GALLERY_MEASURES)
    else:
        for group in results.label_groups():
            attack = results.verdict(system, group)
            yield attack.eer if attack else None
            yield from (results.rows.get((system, "", each, group)) for each in results.metrics)


def _with_intervals(view: View) -> View:
    return replace(view, intervals=view.intervals is not False)
