"""Fills a table that the protocol lays out under `tables`. EER is the equal error rate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from vpbench.csvfile import csv_text
from vpbench.protocol.layout import EERS, PRIVACY, SCORE_METRICS, Layout, Line, Lines, Selector
from vpbench.protocol.schema import CONTROL
from vpbench.ranking.flags import dataset_flags, marked_flags
from vpbench.ranking.knowledge import knowledge_notes
from vpbench.ranking.significance import compare, compare_rows
from vpbench.ranking.threat_model import SAME_BACKBONE, WHITE_BOX, threat_model
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.tables.leaderboard import run_notes
from vpbench.report.tables.table import Note, Table
from vpbench.report.tables.view import DIFFERS, View
from vpbench.report.tables.wording import brackets, decimals, name_of, number
from vpbench.run_folder.metadata import ResultRow
from vpbench.run_folder.resamples import Resamples

#: The symbol that follows a value under each threat model, and the note that explains it.
SYMBOLS = {WHITE_BOX: "*", SAME_BACKBONE: "+"}
SYMBOL_NOTES = {
    WHITE_BOX: "* White box: the system was optimised against this very encoder.",
    SAME_BACKBONE: "+ Same backbone: it was optimised against weights that this encoder rests on.",
}


@dataclass(frozen=True)
class Value:
    """One number in a cell, with its 95% interval. What the run lacks is None."""

    metric: str
    value: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Cell:
    """A cell of a declared table.

    Attributes:
        selector: what it shows, with the system and the evaluation set filled in.
        values: one for each of its metrics.
        threat_model: WHITE_BOX, SAME_BACKBONE, or empty for a black box.
    """

    selector: Selector
    values: list[Value]
    threat_model: str


class DeclaredTable:
    """One of the protocol's `tables`, filled with a run's results.

    A row or column that names something which the run lacks is left out.
    """

    def __init__(
        self, name: str, datasets: Sequence[DatasetResults], resamples: Resamples, view: View
    ) -> None:
        self.name = name
        self.metadata = datasets[0].metadata
        self.datasets = {results.dataset: results for results in datasets}
        self.resamples = resamples
        self.view = view
        self.layout = self.metadata.tables[name]
        if view.decimals is not None:
            self.layout = self.layout.model_copy(update={"decimals": view.decimals})
        if view.intervals is not None:
            self.layout = self.layout.model_copy(update={"intervals": view.intervals})
        self.rows = self._lines(self.layout.rows)
        self.columns = self._lines(self.layout.columns)
        self.cells = [[self._cell(row, column) for column in self.columns] for row in self.rows]

    def table(self) -> Table:
        """Returns the table for reading, with its notes."""
        header = ["", *map(self._shown_label, self.columns)]
        title = self.layout.title or f"{self.metadata.name}: {self.name}"
        table = Table(title, header, "l" + "r" * len(self.columns))
        for row, cells in zip(self.rows, self.cells, strict=True):
            texts = [_cell_text(cell, self.layout) + self._symbols(cell) for cell in cells]
            table.rows.append([self._shown_label(row), *texts])
        table.notes += [note for note in dict.fromkeys(self._notes()) if note]
        return table

    def csv(self) -> str:
        """Returns the table as numbers, so each of the metrics that share a cell has a line."""
        header = ["row", "metric"]
        for label in map(_label, self.columns):
            header.append(label)
            if self.layout.intervals:
                header += [f"{label} low", f"{label} high"]
        header += ["white_box", "same_backbone"]
        lines = []
        for row, cells in zip(self.rows, self.cells, strict=True):
            most_metrics = max((len(cell.values) for cell in cells), default=0)
            lines += [self._csv_line(row, cells, index) for index in range(most_metrics)]
        return csv_text(header, lines)

    def _shown_label(self, line: Line) -> str:
        """A line that names just one thing gets its display name, and so does a line's `label`."""
        named = [value for value in line.model_dump().values() if value]
        key = named[0] if len(named) == 1 and isinstance(named[0], str) else _label(line)
        return self.view.name(key, _label(line)) if key else ""

    def _symbols(self, cell: Cell) -> str:
        """The marks of a verdict, and that of values which all differ from the reference's."""
        selector, reference = cell.selector, self.view.reference
        results = self.datasets[str(selector.dataset)]
        symbols = "".join(marked_flags(results)) if PRIVACY in selector.metrics else ""
        if reference is None or selector.minus or len(selector.attackers) > 1:
            return symbols
        tests = []
        for metric in selector.metrics:
            if metric == PRIVACY and not selector.group:
                tests.append(compare(results, PRIVACY, str(selector.system), reference))
            elif metric != PRIVACY:
                sides = (selector, Selector(system=reference).over(selector))
                first, second = (_result_rows(results, side, metric)[0] for side in sides)
                tests.append(compare_rows(results, first, second))
        return symbols + (DIFFERS if tests and all(test and test.differ for test in tests) else "")

    def _csv_line(self, row: Line, cells: Sequence[Cell], index: int) -> list[object]:
        """Returns the value at `index` of each cell, and the columns under each threat model."""
        metrics: list[str] = []
        numbers = []
        labels: dict[str, list[str]] = {WHITE_BOX: [], SAME_BACKBONE: []}
        for column, cell in zip(self.columns, cells, strict=True):
            value = cell.values[index] if index < len(cell.values) else Value("")
            if value.metric and value.metric not in metrics:
                metrics.append(value.metric)
            numbers.append(value.value)
            if self.layout.intervals:
                numbers += [value.low, value.high]
            if cell.threat_model:
                labels[cell.threat_model].append(_label(column))
        return [_label(row), "; ".join(metrics), *numbers, *map("; ".join, labels.values())]

    def _lines(self, lines: Lines) -> list[Line]:
        if lines == "systems":
            lines = [Line(system=name) for name in self.metadata.systems]
        elif lines == "attackers":
            lines = [Line(attacker=name) for name in self.metadata.attackers]
        return [line for line in lines if self._is_shown(line.over(self.layout))]

    def _is_shown(self, selector: Selector) -> bool:
        if selector.subtracted and not self._is_in_run(selector.subtracted):
            return False
        return self.view.shows(selector.system) and self._is_in_run(selector)

    def _is_in_run(self, selector: Selector) -> bool:
        return (
            selector.system in (None, *self.metadata.systems)
            and selector.dataset in (None, *self.datasets)
            and all(name in self.metadata.attackers for name in selector.attackers)
        )

    def _cell(self, row: Line, column: Line) -> Cell:
        first_dataset = Selector(dataset=next(iter(self.datasets)))
        selector = column.over(row).over(self.layout).over(first_dataset)
        values = [self._value(selector, index) for index in range(len(selector.metrics))]
        system = str(selector.system)
        models = {threat_model(self.metadata, system, name) for name in selector.attackers}
        for model in (WHITE_BOX, SAME_BACKBONE):
            if model in models:
                return Cell(selector, values, model)
        return Cell(selector, values, "")

    def _value(self, selector: Selector, index: int) -> Value:
        """Returns a cell's metric at `index`: a result, a difference, or a mean over attackers."""
        results = self.datasets[str(selector.dataset)]
        metric = selector.metrics[index]
        subtracted = selector.subtracted
        wanted = _result_rows(results, selector, metric)
        if subtracted:
            wanted += _result_rows(results, subtracted, subtracted.metrics[index])
        rows = [row for row in wanted if row]
        if len(rows) < len(wanted):  # a mean without its strongest attacker would flatter
            return Value(metric)
        if subtracted:
            return Value(metric, *self.resamples.difference(*rows))
        if len(rows) == 1:
            return Value(metric, rows[0].value, rows[0].low, rows[0].high)
        values = [row.value for row in rows]
        if metric in EERS:
            condition = metric.removesuffix("_eer")
            attacks = [results.attack(r.system, r.attacker, condition, r.group) for r in rows]
            values = [attack.ranking_eer for attack in attacks if attack]
        return Value(metric, round(fmean(values), 6))

    def _notes(self) -> Iterator[str]:
        """Yields the notes in their order. Some are empty, and some come more than once."""
        cells = [cell for row in self.cells for cell in row]
        yield from run_notes(self.metadata)
        yield self.layout.note
        if self.layout.minus:
            yield f"Each cell is a difference: {_label(Line(minus=self.layout.minus))}."
        for cell in cells:
            if len(cell.values) > 1:
                yield f"Cells: {' / '.join(name_of(value.metric) for value in cell.values)}."
        attackers = [name for cell in cells for name in cell.selector.attackers]
        if attackers:
            yield "Rates in percent. An EER above 50 leaks as much as 100 minus itself."
        if any(len(cell.selector.attackers) > 1 for cell in cells):
            yield "A mean counts such an EER as 100 minus itself."
        if self.layout.intervals:
            yield "Brackets: 95% interval over speakers."
            if any(cell.selector.minus for cell in cells):
                yield "A difference is paired: both figures come from the same drawn speakers."
        for model, note in SYMBOL_NOTES.items():
            if any(cell.threat_model == model for cell in cells):
                yield note
        if attackers and not any(self.metadata.attackers[name].trained for name in attackers):
            yield "No attacker here was trained on the systems' output, so privacy is overstated."
        yield from self.view.significance_notes()
        yield from knowledge_notes(self.metadata, attackers)
        for cell in cells:
            yield from self._cell_notes(cell)

    def _cell_notes(self, cell: Cell) -> Iterator[str]:
        system = str(cell.selector.system)
        metadata = self.metadata.systems[system]
        results = self.datasets[str(cell.selector.dataset)]
        if cell.selector.attacker or PRIVACY in cell.selector.metrics:
            for flag in dataset_flags(results):
                yield Note.of("doubt", f"{results.dataset}: {flag}.")
        if system != CONTROL:
            for reason in results.reasons_not_to_rank(system):
                yield Note.of("doubt", f"{system}: {reason}.")
        if metadata.plugin and metadata.plugin.variant:
            yield Note.of("remark", f"{system} is a variant: {metadata.plugin.variant}.")
        for value in cell.values:
            if not cell.selector.attacker and value.metric not in (PRIVACY, *results.metrics):
                yield f"The run has no {value.metric!r} on {results.dataset}."
            if value.metric in metadata.missing.get(results.dataset, {}):
                yield f"{system}: {value.metric} is missing for some utterances."


def _result_rows(
    results: DatasetResults, selector: Selector, metric: str
) -> list[ResultRow | None]:
    """Returns a result for each of the selector's attackers, or the one of a utility metric."""
    if metric == PRIVACY:
        verdict = results.verdict(str(selector.system), selector.group or "")
        return [verdict.eer if verdict else None]
    usual_group = results.group if metric in SCORE_METRICS else "all"
    group = selector.group or usual_group
    attackers = selector.attackers or [""]
    return [results.rows.get((str(selector.system), name, metric, group)) for name in attackers]


def _label(line: Line) -> str:
    """Returns the name of a row or column: its `label`, or else a list of what it selects."""
    if line.label is not None:
        return line.label
    attackers = ", ".join(line.attackers)
    if len(line.attackers) > 1:
        attackers = f"mean of {attackers}"
    metrics = " / ".join(map(name_of, line.metrics)) if line.metric else ""
    parts = [line.system, line.dataset, attackers, metrics, line.group]
    label = ", ".join(part for part in parts if part)
    if line.minus is None:
        return label
    subtracted = ", ".join(name_of(name) for name in line.minus.model_dump().values() if name)
    return f"{label} minus {subtracted}".lstrip() if subtracted else label


def _cell_text(cell: Cell, layout: Layout) -> str:
    texts = []
    for value in cell.values:
        places = decimals(value.metric) if layout.decimals is None else layout.decimals
        text = number(value.value, places)
        if layout.intervals:
            text += brackets(value.low, value.high, places)
        texts.append(text)
    return " / ".join(texts) + SYMBOLS.get(cell.threat_model, "")
