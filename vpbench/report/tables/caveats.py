"""The caveats of a table's rows: doubts about a figure, and notes on a system, each with a mark."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from string import ascii_lowercase

from vpbench.problems import join_names
from vpbench.protocol.schema import CONTROL
from vpbench.ranking.flags import Flag, dataset_flags
from vpbench.ranking.standings import Standing
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.tables.table import Note, Table
from vpbench.report.tables.view import View

UNRANKED = "A figure from failed work, or from speech that is lost, says nothing of privacy."
FOLDED = "A mean of EERs on both sides of 50 would hide a leak."
MOST_NAMED = 4  # systems in a note. Their rows have its mark in any case


def add_caveats(
    table: Table, results: DatasetResults, rows: Sequence[Standing], at: tuple[int, int], view: View
) -> None:
    """Marks the rows, and adds the notes that the marks lead to.

    Args:
        table: has a row for each of `rows`.
        results: of its evaluation set.
        rows: the systems.
        at: the column that names the system, and the one that gets the marks of doubts.
        view: has the display names.
    """
    table.notes += [Note.of("doubt", f"All systems: {flag}.") for flag in dataset_flags(results)]
    doubts: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    remarks: dict[str, list[str]] = defaultdict(list)
    for row, standing in enumerate(rows):
        name = view.name(standing.system)
        for flag in doubts_about(results, standing):
            doubts[flag.meaning][flag].append(name)
            _mark(table, (row, at[1]), ascii_lowercase[list(doubts).index(flag.meaning)])
        for remark in remarks_on(results, standing):
            remarks[remark].append(name)
            _mark(table, (row, at[0]), str(1 + list(remarks).index(remark)))
    for letter, by_text in zip(ascii_lowercase, doubts.values(), strict=False):
        for text, names in by_text.items():
            table.notes.append(Note.of("doubt", _sentence(names, text), letter))
    for number, (text, names) in enumerate(remarks.items(), 1):
        table.notes.append(Note.of("remark", _sentence(names, text), str(number)))


def doubts_about(results: DatasetResults, standing: Standing) -> list[Flag]:
    """Why a system is unranked, and then each other reason to distrust its figures."""
    found = [Flag.of(UNRANKED, f"unranked: {reason}") for reason in standing.unranked]
    strongest = results.strongest(standing.system)
    if strongest and strongest.hidden_leak:
        text = (
            f"the measured EER of {strongest.eer.value:.1f} is a mean of genders or seeds on both "
            "sides of 50, so those above 50 were counted as 100 minus themselves"
        )
        found.append(Flag.of(FOLDED, text))
    return found + standing.flags


def remarks_on(results: DatasetResults, standing: Standing) -> Iterator[str]:
    """What a reader should know of the system itself."""
    metadata, attackers = results.metadata.systems[standing.system], results.metadata.attackers
    if metadata.plugin and metadata.plugin.variant:
        yield f"a variant: {metadata.plugin.variant}"
    if metadata.changes_voice and results.row(standing.system, "pesq_wb"):
        yield "changes the voice on purpose, which PESQ punishes"
    names = ", ".join(name for name in metadata.not_applicable if not attackers[name].is_floor)
    if names and standing.system != CONTROL and results.has_attacks:
        yield f"not applicable, as it draws no targets: {names}"


def _mark(table: Table, cell: tuple[int, int], mark: str) -> None:
    marks = {*table.marks.get(cell, ()), mark}
    table.marks[cell] = sorted(marks, key=lambda each: (len(each), each))


def _sentence(systems: Sequence[str], text: str) -> str:
    names = join_names(systems, MOST_NAMED)
    if text.startswith("unranked: "):
        return f"{names} {'is' if len(systems) == 1 else 'are'} {text}."
    return f"{names}: {text}."
