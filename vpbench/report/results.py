"""Finished runs, as Python sees them. Reading one loads no plugin and no model."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from vpbench.csvfile import csv_text
from vpbench.files import atomic, check_writable
from vpbench.problems import Problems, refuse, suggestion
from vpbench.protocol.layout import BUILT_IN
from vpbench.report.attacks import attacks_table
from vpbench.report.bands import bands_table
from vpbench.report.columns import check_columns
from vpbench.report.compare import Comparison, comparison_table, comparisons
from vpbench.report.declared import DeclaredTable
from vpbench.report.details import Details
from vpbench.report.leaderboard import leaderboard_rows, leaderboard_table
from vpbench.report.merge import Run, merged
from vpbench.report.reading import read_run, read_speeds
from vpbench.report.record import Figure
from vpbench.report.table import Table
from vpbench.report.verdict import Evidence
from vpbench.report.view import View

if TYPE_CHECKING:
    import pandas

Format = Literal["csv", "latex", "markdown"]
MOST_DECIMALS = 6


class Results:
    """Get one from `vpbench.run` or `vpbench.load_results`."""

    def __init__(self, run: Run, view: View | None = None, bands: Sequence[float] = ()) -> None:
        self.folder, self._run, self._record = run.folder, run, run.record
        self._view, self._bands = view or View(), bands or run.record.ranking.bands
        self._sets = [Evidence(run.record, run.figures, dataset) for dataset in run.record.evals]

    @property
    def figures(self) -> "pandas.DataFrame":
        """results.csv: a row for each figure."""
        return _frame(list(map(asdict, self._run.figures)), list(Figure.__annotations__))

    @property
    def leaderboard(self) -> "pandas.DataFrame":
        """leaderboard.csv: a row for each evaluation set and system."""
        return _frame(leaderboard_rows(self._sets, self._view), None)

    @property
    def failures(self) -> dict[str, list[str]]:
        """What went wrong, for each system where something did."""
        return {name: s.failures for name, s in self._record.systems.items() if s.failures}

    @property
    def table_names(self) -> list[str]:
        """The tables in the run's folder: leaderboard, attacks, and the protocol's `tables`."""
        return [*BUILT_IN, *self._record.tables]

    def showing(
        self,
        *,
        rows: Sequence[str] = (),
        columns: Sequence[str] = (),
        decimals: int | None = None,
        intervals: bool | None = None,
        bands: Sequence[float] = (),
    ) -> "Results":
        """The same results, with their tables laid out as by the flags of `vpbench report`."""
        view = View(rows, columns, decimals, intervals)
        self._require(rows)
        check_columns(self._sets, view)
        if decimals is not None and not 0 <= decimals <= MOST_DECIMALS:
            raise refuse(f"decimals must be from 0 to {MOST_DECIMALS}")
        if not all(0 < edge <= 50 for edge in bands):
            raise refuse("a band starts at an EER above 0 and up to 50")
        shown = Results(self._run, view, bands)
        if "rtf" in columns:
            shown._add_speeds()
        return shown

    def text(self, format: Format, table: str = "leaderboard") -> str:
        """One of `table_names`, or "bands"."""
        if format == "csv" and table == "leaderboard":
            rows = leaderboard_rows(self._sets, self._view)
            return csv_text(list(rows[0]), (list(row.values()) for row in rows))
        tables = self._tables(table)
        if format == "csv" and table in self._record.tables:
            return self._declared(table).csv()
        if format == "csv":
            by_set = zip(self._record.evals, tables, strict=True)
            return csv_text(
                ["Set", *tables[0].header], ([s, *r] for s, t in by_set for r in t.rows)
            )
        return written(tables, format)

    def compare(self, first: str, second: str) -> "pandas.DataFrame":
        """A paired test of two systems, with a row for each evaluation set and metric."""
        return _frame(self._comparisons(first, second), list(Comparison.__annotations__))

    def html(self, *, clips: bool = False) -> str:
        """The report page. With `clips` it holds those of the runs, which identify people."""
        from vpbench.report.page import page

        details = Details(self._run)
        if clips and not any(details.clip("original", name, 1) for name in self._record.evals):
            raise refuse(f"{self.folder} holds no clips; run it again with --clips")
        self._add_speeds()
        others = [self._declared(name).table() for name in self._record.tables]
        return page(self._sets, others, details, self._view, clips)

    def save_figures(self, folder: str | Path) -> list[Path]:
        """Writes each figure as PDF and PNG, and returns the files."""
        from vpbench.report.charts import charts

        check_writable(Path(folder), "--figures")
        files = []
        for chart in charts(self._sets, Details(self._run), self._view):
            for format in ("pdf", "png"):
                files.append(Path(folder, f"{chart.name}.{format}"))
                with atomic(files[-1]) as temporary:
                    temporary.write_bytes(chart.saved(format))
        return files

    def _add_speeds(self) -> None:
        """They stay out of the figures, which are the same in every run."""
        for system, rtf in read_speeds(self._run).items():
            for evidence in self._sets:
                figure = Figure(system, "", "", "rtf", "all", rtf, None, None, 0)
                evidence.figures.setdefault((system, "", "rtf", "all"), figure)

    def _require(self, systems: Sequence[str]) -> None:
        for name in (name for name in systems if name not in self._record.systems):
            raise refuse(f"there is no system {name!r}.{suggestion(name, self._record.systems)}")

    def _comparisons(self, *systems: str) -> list[dict[str, Any]]:
        self._require(systems)
        return [asdict(row) for e in self._sets for row in comparisons(e, self._run.draws, systems)]

    def _comparison_tables(self, *systems: str) -> list[Table]:
        self._require(systems)
        return [comparison_table(e, self._run.draws, systems, self._view) for e in self._sets]

    def _declared(self, name: str) -> DeclaredTable:
        sets = {evidence.dataset: evidence for evidence in self._sets}
        return DeclaredTable(name, self._record, sets, self._run.draws, self._view)

    def _tables(self, table: str = "leaderboard") -> list[Table]:
        if table not in (known := [*self.table_names, "bands"]):
            raise refuse(f"{self.folder} has no table {table!r}.{suggestion(table, known)}")
        if self._view.columns and table != "leaderboard":
            raise refuse("only the leaderboard's columns can be chosen")
        if table in self._record.tables:
            return [self._declared(table).table()]
        if table == "bands":
            return [bands_table(evidence, self._bands, self._view) for evidence in self._sets]
        make = {"leaderboard": leaderboard_table, "attacks": attacks_table}[table]
        return [make(evidence, self._view) for evidence in self._sets]


def written(tables: Sequence[Table], format: str) -> str:
    return "\n".join(map({"latex": Table.latex, "markdown": Table.markdown}[format], tables))


def load_results(folder: str | Path, *others: str | Path) -> Results:
    """Opens a run's folder, or joins several into one ranking.

    Raises InputError if one is no run's or is damaged, or if their trials or attackers differ.
    """
    runs, problems = [], Problems()
    for each in (folder, *others):
        with problems.collect():
            runs.append(read_run(Path(each)))
    problems.raise_any()
    return Results(merged(runs) if others else runs[0])


def _frame(rows: list[dict[str, Any]], columns: list[str] | None) -> "pandas.DataFrame":
    import pandas

    return pandas.DataFrame(rows, columns=columns)
