"""Finished runs, as Python sees them. Reading one loads no plugin and no model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from vpbench.csvfile import csv_text
from vpbench.files import atomic, check_writable
from vpbench.problems import Problems, input_error, suggestion
from vpbench.protocol.layout import BUILT_IN
from vpbench.protocol.schema import CONTROL, LatexName
from vpbench.ranking.significance import Comparison
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.details import Details
from vpbench.report.tables.attacks import attacks_table
from vpbench.report.tables.bands import bands_table
from vpbench.report.tables.columns import check_columns, known_columns
from vpbench.report.tables.compare import comparison_table, comparisons
from vpbench.report.tables.declared import DeclaredTable
from vpbench.report.tables.latex import LatexStyle, Width, latex
from vpbench.report.tables.leaderboard import leaderboard_rows, leaderboard_table
from vpbench.report.tables.leaks import attributes_table, further_csv, gallery_table, groups_table
from vpbench.report.tables.pools import pools_csv, pools_table
from vpbench.report.tables.table import Table
from vpbench.report.tables.view import View
from vpbench.run_folder.merge import Run, merged
from vpbench.run_folder.metadata import ResultRow
from vpbench.run_folder.reading import read_run, read_speeds

if TYPE_CHECKING:
    import pandas

#: A format in which `Results.text` writes a table.
Format = Literal["csv", "latex", "markdown"]
MOST_DECIMALS = 6
#: The tables that a run has only if its protocol asks for their results.
FURTHER_TABLES = {
    "pools": pools_table,
    "groups": groups_table,
    "attributes": attributes_table,
    "gallery": gallery_table,
}


class Results:
    """The results of a finished run, or of several runs that are ranked together.

    Get one from `vpbench.run` or `vpbench.load_results`, and do not construct it yourself. Rates,
    such as the equal error rate (EER), are in percent. The system "original" is the control: the
    speech with no anonymizer. A notebook shows it as the leaderboard, with charts.

    Args:
        run: for vpbench's own use, as are the next two.
        view: the layout that `showing` chose.
        bands: the bands that `showing` chose.

    Attributes:
        folder: the run's folder. Of joined runs, it is the first one's.
    """

    def __init__(self, run: Run, view: View | None = None, bands: Sequence[float] = ()) -> None:
        self.folder = run.folder
        self._run = run
        self._metadata = run.metadata
        self._view = view or View(names=run.metadata.display_names)
        self._bands = bands or run.metadata.ranking.bands
        self._datasets = [
            DatasetResults(run.metadata, run.figures, dataset, run.resamples)
            for dataset in run.metadata.evals
        ]

    def __repr__(self) -> str:
        return self.text("markdown")

    def _repr_html_(self) -> str:
        """What a notebook shows: the leaderboard, and the charts of privacy against utility."""
        from vpbench.report.html.page import notebook_view

        return notebook_view(self._datasets, Details(self._run), self._view)

    @property
    def metrics(self) -> "pandas.DataFrame":
        """Every value that the run measured, a row for each, as in results.csv.

        The columns `system`, `dataset`, `attacker` and `metric` say what was measured. `attacker`
        is empty for a utility metric, and `dataset` for a result of an attacker's training. `group`
        is "all", "f", "m", "mean" for the mean of the two genders, or "pool-4" and the like for
        trials with several utterances. `value` is the result, `low` and `high`
        bound its 95% interval where it has one, and `n` counts its trials or utterances.
        """
        rows = [asdict(row) for row in self._run.figures]
        return _frame(rows, list(ResultRow.__annotations__))

    @property
    def figures(self) -> "pandas.DataFrame":
        """Another name for `metrics`."""
        return self.metrics

    @property
    def leaderboard(self) -> "pandas.DataFrame":
        """The ranking, with a row for each evaluation set and system, as in leaderboard.csv.

        `privacy_eer` is the EER of the system's strongest `attacker`, and `ranked_as` is what its
        `rank` follows from: there an EER above 50 counts as 100 minus itself. `status` is "ranked",
        "unranked" or "control", and `flags` has the reasons to doubt the row.
        """
        return _frame(leaderboard_rows(self._datasets, self._view), None)

    @property
    def failures(self) -> dict[str, list[str]]:
        """The error messages of each system that failed. It is empty if none did."""
        systems = self._metadata.systems
        return {name: system.failures for name, system in systems.items() if system.failures}

    @property
    def table_names(self) -> list[str]:
        """The tables in the run's folder: "leaderboard", "attacks", and the protocol's `tables`.

        Where the run has such results, there are "pools", "groups", "attributes" and "gallery" too.
        """
        further = [name for name in FURTHER_TABLES if self._further(name)]
        return list(dict.fromkeys([*BUILT_IN, *further, *self._metadata.tables]))

    def showing(
        self,
        *,
        rows: Sequence[str] = (),
        columns: Sequence[str] = (),
        decimals: int | None = None,
        intervals: bool | None = None,
        bands: Sequence[float] = (),
        names: Mapping[str, str] | None = None,
        latex_names: Mapping[str, str] | None = None,
        significance: str | None = None,
    ) -> "Results":
        """Returns the same results with their tables laid out differently.

        The arguments are the flags of `vpbench report`. They change no rank, and not `metrics`.

        Args:
            rows: the systems to show. By default, all.
            columns: the leaderboard's columns, from "privacy", "attacker", "lazy", "trained",
                "rtf" (the real-time factor), a utility metric such as "wer", or a measure of scores
                such as "min_cllr".
            decimals: the decimal places of every value, from 0 to 6. By default, rates have 1 and
                most others 2.
            intervals: True gives every value its 95% interval, and False gives none. By default,
                each table decides.
            bands: the EERs at which the bands of the table "bands" start. By default, the
                protocol's.
            names: what to call systems, attackers and columns, by their own names. They are text.
            latex_names: the same as LaTeX, which LaTeX tables get just as it is written.
            significance: a system, such as "original". A star marks each value of the leaderboard
                and of the protocol's tables that a paired test tells from that system's.

        Raises:
            InputError: if a system or column is unknown, or a number is out of range.
        """
        display_names = {**self._metadata.display_names, **(names or {})}
        for key, code in (latex_names or {}).items():
            display_names[key] = LatexName(latex=code, text=(names or {}).get(key))
        if names or latex_names:
            self._check_names([*(names or ()), *(latex_names or ())])
        view = View(rows, columns, decimals, intervals, display_names, significance)
        self._check_systems([*rows, *filter(None, [significance])])
        check_columns(self._datasets, view)
        if decimals is not None and not 0 <= decimals <= MOST_DECIMALS:
            raise input_error(f"decimals must be from 0 to {MOST_DECIMALS}")
        if not all(0 < edge <= 50 for edge in bands):
            raise input_error("a band starts at an EER above 0 and up to 50")
        shown = Results(self._run, view, bands)
        if "rtf" in columns:
            shown._add_speeds()
        return shown

    def text(self, format: Format, table: str = "leaderboard") -> str:
        """Returns a table as text, for all evaluation sets.

        Args:
            format: "csv", "latex" or "markdown".
            table: one of `table_names`, or "bands" for a ranking by word errors within bands of
                privacy.

        Raises:
            InputError: if there is no such table, or if `showing` chose columns for one that is
                not the leaderboard.
        """
        if format == "csv":
            return self._csv(table)
        return written(self._tables(table), format)

    def latex(
        self,
        table: str = "leaderboard",
        *,
        width: Width = "auto",
        bare: bool = False,
        caption: str | None = None,
        label: str | None = None,
    ) -> str:
        """Returns a table as LaTeX, which needs the package booktabs.

        Args:
            table: as for `text`.
            width: "column" for one column of a paper, "page" for both, or "auto" for the narrower
                one that it fits. What is too wide is cut into parts, one below the other.
            bare: whether to give only the `tabular`, with the notes as comments.
            caption: LaTeX to use in place of the title.
            label: for `\\ref`. The tables of further evaluation sets get -2, -3 and so on.

        Raises:
            InputError: if there is no such table or width, or the label is not plain.
        """
        return written(self._tables(table), "latex", LatexStyle(width, bare, caption, label))

    def compare(self, first: str, second: str) -> "pandas.DataFrame":
        """Tests whether two systems differ, by a paired bootstrap over speakers.

        Args:
            first: the name of a system.
            second: the name of the system to subtract from it.

        Returns:
            A row for each `dataset` and `metric`, where "privacy_eer" is the EER that a system is
            ranked by. It has the values `first` and `second`, their `difference` with its 95%
            interval from `low` to `high`, the two-sided p-value `p`, and `differ`, which is true
            if the interval excludes zero. The last four are empty with too few speakers for a test.

        Raises:
            InputError: if a system is unknown, or the run's folder lacks resamples.safetensors.
        """
        return _frame(self._comparisons(first, second), list(Comparison.__annotations__))

    def html(self, *, clips: bool = False) -> str:
        """Returns the report page: one HTML document that needs no other file and no network.

        Args:
            clips: whether it holds the run's audio clips. They identify people.

        Raises:
            InputError: if clips are asked for and the run kept none.
        """
        from vpbench.report.html.page import page

        details = Details(self._run)
        if clips and not any(details.clip(CONTROL, name, 1) for name in self._metadata.evals):
            raise input_error(f"{self.folder} holds no clips; run it again with --clips")
        self._add_speeds()
        plain = Results(self._run, replace(self._view, columns=()))
        tables = {name: plain._with_numbers(name) for name in self.table_names}
        tables["leaderboard"] = self._with_numbers("leaderboard")
        return page(self._datasets, tables, details, self._view, clips)

    def save_figures(self, folder: str | Path, *, width: str = "column") -> list[Path]:
        """Writes each chart of the report page as PDF and as PNG.

        Args:
            folder: where to write them. It is made if need be.
            width: "column" for 3.4 inches, one column of a paper, or "page" for 7.

        Returns:
            The files that it wrote.

        Raises:
            InputError: if the folder cannot be written.
        """
        from vpbench.report.charts.collection import KINDS, charts

        if width not in ("column", "page"):
            raise input_error(f'the width of a figure is "column" or "page", and not {width!r}')
        check_writable(Path(folder), "--figures")
        files, details = [], Details(self._run)
        drawn = (charts(self._datasets, details, self._view, kind, width) for kind in KINDS)
        for chart in chain.from_iterable(drawn):
            for format in ("pdf", "png"):
                file = Path(folder, f"{chart.name}.{format}")
                with atomic(file) as temporary:
                    temporary.write_bytes(chart.saved(format))
                files.append(file)
        return files

    def _further(self, name: str) -> list[tuple[DatasetResults, Table]]:
        """One of FURTHER_TABLES, for each evaluation set that has its results."""
        tables = [(each, FURTHER_TABLES[name](each, self._view)) for each in self._datasets]
        return [(results, table) for results, table in tables if table]

    def _with_numbers(self, name: str) -> list[Table]:
        """Those tables, each with the CSV file of all of them."""
        tables = self._tables(name)
        numbers = self._csv(name)
        return [replace(table, numbers=numbers) for table in tables]

    def _check_names(self, keys: Sequence[str]) -> None:
        metadata = self._metadata
        known = [*metadata.systems, *metadata.attackers, "system", *known_columns(self._datasets)]
        for name in metadata.tables:
            table = self._declared(name).table()
            known += [*table.header, *(row[0] for row in table.rows)]
        for key in keys:
            if key not in known:
                raise input_error(f"there is no {key!r} to give a name.{suggestion(key, known)}")

    def _add_speeds(self) -> None:
        """Adds each system's real-time factor. results.csv lacks it, as it differs in every run."""
        for system, rtf in read_speeds(self._run).items():
            row = ResultRow(system, "", "", "rtf", "all", rtf, None, None, 0)
            for results in self._datasets:
                results.rows.setdefault((system, "", "rtf", "all"), row)

    def _check_systems(self, systems: Sequence[str]) -> None:
        known = self._metadata.systems
        for name in systems:
            if name not in known:
                raise input_error(f"there is no system {name!r}.{suggestion(name, known)}")

    def _comparisons(self, *systems: str) -> list[dict[str, Any]]:
        self._check_systems(systems)
        rows = []
        for results in self._datasets:
            rows += [asdict(row) for row in comparisons(results, systems)]
        return rows

    def _comparison_tables(self, *systems: str) -> list[Table]:
        self._check_systems(systems)
        return [comparison_table(results, systems, self._view) for results in self._datasets]

    def _declared(self, name: str) -> DeclaredTable:
        return DeclaredTable(name, self._datasets, self._run.resamples, self._view)

    def _check_table(self, table: str) -> None:
        if table not in BUILT_IN and table not in (known := [*self.table_names, "bands"]):
            raise input_error(f"{self.folder} has no table {table!r}.{suggestion(table, known)}")
        if self._view.columns and table != "leaderboard":
            raise input_error("only the leaderboard's columns can be chosen")

    def _tables(self, table: str = "leaderboard") -> list[Table]:
        """Returns a declared table, or a built-in one for each evaluation set."""
        self._check_table(table)
        if table in self._metadata.tables:
            return [self._declared(table).table()]
        if table == "bands":
            return [bands_table(results, self._bands, self._view) for results in self._datasets]
        if table in FURTHER_TABLES:
            return [each for _, each in self._further(table)]
        if table == "attacks":
            return [attacks_table(results, self._view) for results in self._datasets]
        return [leaderboard_table(results, self._view) for results in self._datasets]

    def _csv(self, table: str) -> str:
        self._check_table(table)
        if table == "leaderboard":
            rows = leaderboard_rows(self._datasets, self._view)
            return csv_text(list(rows[0]), [list(row.values()) for row in rows])
        if table in self._metadata.tables:
            return self._declared(table).csv()
        if table == "pools":
            return pools_csv([results for results, _ in self._further(table)], self._view)
        if table in FURTHER_TABLES:
            return further_csv(table, [results for results, _ in self._further(table)], self._view)
        tables = self._tables(table)
        lines = []
        for dataset, part in zip(self._metadata.evals, tables, strict=True):
            lines += [[dataset, *row] for row in part.rows]
        return csv_text(["Set", *tables[0].header], lines)


def written(tables: Sequence[Table], format: str, style: LatexStyle | None = None) -> str:
    """Returns the tables one after another, as "latex" or "markdown"."""
    if format == "markdown":
        return "\n".join(table.markdown() for table in tables)
    if format != "latex":
        raise input_error(f"there is no format {format!r}.{suggestion(format, get_args(Format))}")
    style = style or LatexStyle()
    if style.width not in get_args(Width):
        raise input_error(
            f"there is no width {style.width!r}.{suggestion(style.width, get_args(Width))}"
        )
    if style.label and not re.fullmatch(r"[\w:./+-]+", style.label, re.ASCII):
        raise input_error(f"the label {style.label!r} may hold only letters, digits and :./+-_")
    texts = []
    for number, table in enumerate(tables, 1):
        label = f"{style.label}-{number}" if style.label and number > 1 else style.label
        texts.append(latex(table, replace(style, label=label)))
    return "\n".join(texts)


def load_results(folder: str | Path, *others: str | Path) -> Results:
    """Opens the folder of a finished run, or joins several runs into one ranking.

    It loads no plugin and no model, so it works without the code that made the run.

    Args:
        folder: a folder that `vpbench.run` wrote.
        *others: more such folders, whose systems are ranked together with the first one's. If two
            different systems have one name, the later one gets its folder's name in brackets.

    Returns:
        The results of all the runs.

    Raises:
        InputError: if a folder is not a run's, is unfinished or is damaged, or if the runs differ
            in their trials, attackers or metrics, so that one ranking would be unfair.
    """
    runs = []
    problems = Problems()
    for each in (folder, *others):
        with problems.collect():
            runs.append(read_run(Path(each)))
    problems.raise_any()
    return Results(merged(runs) if others else runs[0])


def _frame(rows: list[dict[str, Any]], columns: list[str] | None) -> "pandas.DataFrame":
    import pandas

    return pandas.DataFrame(rows, columns=columns)
