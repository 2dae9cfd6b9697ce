"""Fills a table that the protocol lays out."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import fmean

from vpbench.csvfile import csv_text
from vpbench.metrics.privacy.eer import folded
from vpbench.protocol.layout import EERS, SCORE_METRICS, Layout, Line, Lines, Selector
from vpbench.protocol.schema import CONTROL
from vpbench.ranking.flags import dataset_flags
from vpbench.ranking.threat_model import SAME_BACKBONE, WHITE_BOX, threat_model
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.tables.table import Table
from vpbench.report.tables.view import View
from vpbench.report.tables.wording import brackets, decimals, name_of, number
from vpbench.run_folder.metadata import ResultRow, RunMetadata
from vpbench.run_folder.resamples import Resamples

MARKS = {WHITE_BOX: "*", SAME_BACKBONE: "+"}
MARK_NOTES = {
    WHITE_BOX: "* White box: the system was optimised against this very encoder.",
    SAME_BACKBONE: "+ Same backbone: it was optimised against weights that this encoder rests on.",
}


@dataclass(frozen=True)
class Value:
    metric: str
    value: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Cell:
    """`selector` has every key but the attacker filled in."""

    selector: Selector
    values: list[Value]
    access: str


class DeclaredTable:
    """`sets` has the run's figures by evaluation set."""

    def __init__(
        self,
        name: str,
        metadata: RunMetadata,
        sets: Mapping[str, DatasetResults],
        resamples: Resamples,
        view: View,
    ) -> None:
        self.name, self.metadata, self.sets, self.resamples, self.view = (
            name,
            metadata,
            sets,
            resamples,
            view,
        )
        chosen = {"decimals": view.decimals, "intervals": view.intervals}
        changes = {key: value for key, value in chosen.items() if value is not None}
        self.layout = metadata.tables[name].model_copy(update=changes)
        self.rows, self.columns = self._lines(self.layout.rows), self._lines(self.layout.columns)
        self.cells = [[self._cell(row, column) for column in self.columns] for row in self.rows]

    def table(self) -> Table:
        header = ["", *map(_label, self.columns)]
        title = self.layout.title or f"{self.metadata.name}: {self.name}"
        table = Table(title, header, "l".ljust(len(header), "r"))
        for row, cells in zip(self.rows, self.cells, strict=True):
            table.rows.append([_label(row), *(_text(cell, self.layout) for cell in cells)])
        table.notes += dict.fromkeys(filter(None, self._notes()))
        return table

    def csv(self) -> str:
        """Numbers only, so each of the metrics that stand side by side has a line."""
        fields = ("value", "low", "high") if self.layout.intervals else ("value",)
        labels = [_label(column) for column in self.columns]
        header = [f"{label} {field}".removesuffix(" value") for label in labels for field in fields]
        lines = []
        for row, cells in zip(self.rows, self.cells, strict=True):
            marked = [
                "; ".join(n for n, cell in zip(labels, cells, strict=True) if cell.access == kind)
                for kind in MARKS
            ]
            for i in range(max((len(cell.values) for cell in cells), default=0)):
                values = [cell.values[i] if i < len(cell.values) else Value("") for cell in cells]
                metrics = "; ".join(dict.fromkeys(value.metric for value in values if value.metric))
                numbers = [getattr(value, field) for value in values for field in fields]
                lines.append([_label(row), metrics, *numbers, *marked])
        return csv_text(["row", "metric", *header, "white_box", "same_backbone"], lines)

    def _lines(self, lines: Lines) -> list[Line]:
        if lines == "systems":
            lines = [Line(system=name) for name in self.metadata.systems]
        elif lines == "attackers":
            lines = [Line(attacker=name) for name in self.metadata.attackers]
        return [line for line in lines if self._is_in_run(line.over(self.layout))]

    def _is_in_run(self, selector: Selector) -> bool:
        return self.view.shows(selector.system) and all(
            each.system in (None, *self.metadata.systems)
            and each.dataset in (None, *self.sets)
            and all(name in self.metadata.attackers for name in each.attackers)
            for each in (selector, selector.subtracted or selector)
        )

    def _cell(self, row: Line, column: Line) -> Cell:
        chosen = column.over(row).over(self.layout)
        results = self.sets[chosen.dataset or next(iter(self.sets))]
        system, other, values = str(chosen.system), chosen.subtracted, []
        for i, metric in enumerate(chosen.metrics):
            found = _figures(results, chosen, metric)
            found += _figures(results, other, other.metrics[i]) if other else []
            figures = [figure for figure in found if figure]
            if len(figures) < len(found):  # a mean without its strongest attacker would flatter
                values.append(Value(metric))
            elif other:
                values.append(Value(metric, *self.resamples.difference(*figures)))
            elif len(figures) == 1:
                values.append(Value(metric, figures[0].value, figures[0].low, figures[0].high))
            else:
                mean = fmean(folded(f.value) if metric in EERS else f.value for f in figures)
                values.append(Value(metric, round(mean, 6)))
        kinds = {threat_model(self.metadata, system, attacker) for attacker in chosen.attackers}
        kind = next((kind for kind in MARKS if kind in kinds), "")
        return Cell(chosen.over(Selector(dataset=results.dataset)), values, kind)

    def _notes(self) -> Iterator[str]:
        metadata, cells = self.metadata, [cell for row in self.cells for cell in row]
        yield from (metadata.note, self.layout.note)
        if self.layout.minus:
            yield f"Each cell is a difference: {_label(Line(minus=self.layout.minus))}."
        for cell in cells:
            if len(cell.values) > 1:
                yield f"Cells: {' / '.join(name_of(v.metric) for v in cell.values)}."
        attackers = {name for cell in cells for name in cell.selector.attackers}
        if attackers:
            yield "Rates in percent. An EER above 50 leaks as much as 100 minus itself."
        if any(len(cell.selector.attackers) > 1 for cell in cells):
            yield "A mean counts such an EER as 100 minus itself."
        if self.layout.intervals:
            yield "Brackets: 95% interval over speakers."
            if any(cell.selector.minus for cell in cells):
                yield "A difference is paired: both figures come from the same drawn speakers."
        yield from (note for kind, note in MARK_NOTES.items() if kind in {c.access for c in cells})
        if attackers and not any(metadata.attackers[name].trained for name in attackers):
            yield "No attacker here was trained on the systems' output, so privacy is overstated."
        for cell in cells:
            system, results = str(cell.selector.system), self.sets[str(cell.selector.dataset)]
            if cell.selector.attacker:
                yield from (f"{results.dataset}: {flag}." for flag in dataset_flags(results))
            if system != CONTROL:
                yield from (f"{system}: {why}." for why in results.reasons_not_to_rank(system))
            if (plugin := metadata.systems[system].plugin) and plugin.variant:
                yield f"{system} is a variant: {plugin.variant}."
            for value in cell.values:
                if not cell.selector.attacker and value.metric not in results.metrics:
                    yield f"The run has no {value.metric!r} on {results.dataset}."
                if value.metric in metadata.systems[system].missing.get(results.dataset, {}):
                    yield f"{system}: {value.metric} is missing for some utterances."


def _figures(results: DatasetResults, selector: Selector, metric: str) -> list[ResultRow | None]:
    group = selector.group or (results.group if metric in SCORE_METRICS else "all")
    keys = ((str(selector.system), a, metric, group) for a in selector.attackers or [""])
    return list(map(results.figures.get, keys))


def _label(line: Line) -> str:
    if line.label is not None:
        return line.label
    attackers = ", ".join(line.attackers)
    metrics = " / ".join(name_of(metric) for metric in line.metrics) if line.metric else ""
    mean = f"mean of {attackers}" if len(line.attackers) > 1 else attackers
    label = ", ".join(filter(None, [line.system, line.dataset, mean, metrics, line.group]))
    other = filter(None, line.minus.model_dump().values()) if line.minus else ()
    minus = ", ".join(name_of(name) for name in other)
    return f"{label} minus {minus}".lstrip() if minus else label


def _text(cell: Cell, layout: Layout) -> str:
    def text(value: Value) -> str:
        places = decimals(value.metric) if layout.decimals is None else layout.decimals
        bounds = brackets(value.low, value.high, places) if layout.intervals else ""
        return number(value.value, places) + bounds

    return " / ".join(map(text, cell.values)) + MARKS.get(cell.access, "")
