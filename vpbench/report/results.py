"""Finished runs, as Python sees them. Reading one loads no plugin and no model."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from vpbench.csvfile import csv_text
from vpbench.files import atomic, check_writable
from vpbench.problems import Problems, input_error, suggestion
from vpbench.protocol.layout import BUILT_IN
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.html.details import Details
from vpbench.report.tables.attacks import attacks_table
from vpbench.report.tables.bands import bands_table
from vpbench.report.tables.columns import check_columns
from vpbench.report.tables.compare import Comparison, comparison_table, comparisons
from vpbench.report.tables.declared import DeclaredTable
from vpbench.report.tables.leaderboard import leaderboard_rows, leaderboard_table
from vpbench.report.tables.table import Table
from vpbench.report.tables.view import View
from vpbench.run_folder.merge import Run, merged
from vpbench.run_folder.metadata import ResultRow
from vpbench.run_folder.reading import read_run, read_speeds

if TYPE_CHECKING:
    import pandas

Format = Literal["csv", "latex", "markdown"]
MOST_DECIMALS = 6


class Results:
    """Get one from `vpbench.run` or `vpbench.load_results`."""

    def __init__(self, run: Run, view: View | None = None, bands: Sequence[float] = ()) -> None:
        self.folder, self._run, self._metadata = run.folder, run, run.metadata
        self._view, self._bands = view or View(), bands or run.metadata.ranking.bands
        self._sets = [
            DatasetResults(run.metadata, run.figures, dataset) for dataset in run.metadata.evals
        ]

    @property
    def figures(self) -> "pandas.DataFrame":
        """results.csv: a row for each figure."""
        return _frame(list(map(asdict, self._run.figures)), list(ResultRow.__annotations__))

    @property
    def leaderboard(self) -> "pandas.DataFrame":
        """leaderboard.csv: a row for each evaluation set and system."""
        return _frame(leaderboard_rows(self._sets, self._view), None)

    @property
    def failures(self) -> dict[str, list[str]]:
        """What went wrong, for each system where something did."""
        return {name: s.failures for name, s in self._metadata.systems.items() if s.failures}

    @property
    def table_names(self) -> list[str]:
        """The tables in the run's folder: leaderboard, attacks, and the protocol's `tables`."""
        return [*BUILT_IN, *self._metadata.tables]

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
            raise input_error(f"decimals must be from 0 to {MOST_DECIMALS}")
        if not all(0 < edge <= 50 for edge in bands):
            raise input_error("a band starts at an EER above 0 and up to 50")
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
        if format == "csv" and table in self._metadata.tables:
            return self._declared(table).csv()
        if format == "csv":
            by_set = zip(self._metadata.evals, tables, strict=True)
            return csv_text(
                ["Set", *tables[0].header], ([s, *r] for s, t in by_set for r in t.rows)
            )
        return written(tables, format)

    def compare(self, first: str, second: str) -> "pandas.DataFrame":
        """A paired test of two systems, with a row for each evaluation set and metric."""
        return _frame(self._comparisons(first, second), list(Comparison.__annotations__))

    def html(self, *, clips: bool = False) -> str:
        """The report page. With `clips` it holds those of the runs, which identify people."""
        from vpbench.report.html.page import page

        details = Details(self._run)
        if clips and not any(details.clip("original", name, 1) for name in self._metadata.evals):
            raise input_error(f"{self.folder} holds no clips; run it again with --clips")
        self._add_speeds()
        others = [self._declared(name).table() for name in self._metadata.tables]
        return page(self._sets, others, details, self._view, clips)

    def save_figures(self, folder: str | Path) -> list[Path]:
        """Writes each figure as PDF and PNG, and returns the files."""
        from vpbench.report.html.charts import charts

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
            for dataset_results in self._sets:
                figure = ResultRow(system, "", "", "rtf", "all", rtf, None, None, 0)
                dataset_results.figures.setdefault((system, "", "rtf", "all"), figure)

    def _require(self, systems: Sequence[str]) -> None:
        for name in (name for name in systems if name not in self._metadata.systems):
            raise input_error(
                f"there is no system {name!r}.{suggestion(name, self._metadata.systems)}"
            )

    def _comparisons(self, *systems: str) -> list[dict[str, Any]]:
        self._require(systems)
        return [
            asdict(row) for e in self._sets for row in comparisons(e, self._run.resamples, systems)
        ]

    def _comparison_tables(self, *systems: str) -> list[Table]:
        self._require(systems)
        return [comparison_table(e, self._run.resamples, systems, self._view) for e in self._sets]

    def _declared(self, name: str) -> DeclaredTable:
        sets = {dataset_results.dataset: dataset_results for dataset_results in self._sets}
        return DeclaredTable(name, self._metadata, sets, self._run.resamples, self._view)

    def _tables(self, table: str = "leaderboard") -> list[Table]:
        if table not in (known := [*self.table_names, "bands"]):
            raise input_error(f"{self.folder} has no table {table!r}.{suggestion(table, known)}")
        if self._view.columns and table != "leaderboard":
            raise input_error("only the leaderboard's columns can be chosen")
        if table in self._metadata.tables:
            return [self._declared(table).table()]
        if table == "bands":
            return [
                bands_table(dataset_results, self._bands, self._view)
                for dataset_results in self._sets
            ]
        make = {"leaderboard": leaderboard_table, "attacks": attacks_table}[table]
        return [make(dataset_results, self._view) for dataset_results in self._sets]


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
