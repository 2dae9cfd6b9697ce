"""A finished run, as Python sees it. Reading one loads no plugin and no model."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from vpbench.csvfile import csv_text, read_csv
from vpbench.files import read_json
from vpbench.problems import Place, path_suggestion, refuse, suggestion
from vpbench.protocol.layout import BUILT_IN
from vpbench.report.attacks import attacks_table
from vpbench.report.declared import DeclaredTable
from vpbench.report.draws import Draws, unpacked
from vpbench.report.leaderboard import leaderboard_rows, leaderboard_table
from vpbench.report.record import FORMAT, Figure, Record
from vpbench.report.table import Table
from vpbench.report.verdict import Evidence

if TYPE_CHECKING:
    import pandas

Format = Literal["csv", "latex", "markdown"]


class Results:
    """Get one from `vpbench.run` or `vpbench.load_results`."""

    def __init__(
        self, folder: Path, record: Record, figures: Sequence[Figure], draws: Draws | None = None
    ) -> None:
        self.folder = folder
        self._record, self._figures = record, figures
        self._draws = draws or Draws(lambda: unpacked(folder, figures))
        self._sets = [Evidence(record, figures, dataset) for dataset in record.evals]

    @property
    def figures(self) -> "pandas.DataFrame":
        """results.csv: a row for each figure."""
        return _frame(list(map(asdict, self._figures)), list(Figure.__annotations__))

    @property
    def leaderboard(self) -> "pandas.DataFrame":
        """leaderboard.csv: a row for each evaluation set and system."""
        return _frame(leaderboard_rows(self._sets), None)

    @property
    def failures(self) -> dict[str, list[str]]:
        """What went wrong, for each system where something did."""
        return {name: s.failures for name, s in self._record.systems.items() if s.failures}

    @property
    def table_names(self) -> list[str]:
        """What `text` takes: leaderboard, attacks, and the protocol's `tables`."""
        return [*BUILT_IN, *self._record.tables]

    def text(self, format: Format, table: str = "leaderboard") -> str:
        """A table, as it is in the run's folder."""
        tables = self._tables(table)
        if format != "csv":
            write = {"latex": Table.latex, "markdown": Table.markdown}[format]
            return "\n".join(map(write, tables))
        if table == "leaderboard":
            rows = leaderboard_rows(self._sets)
            return csv_text(list(rows[0]), (list(row.values()) for row in rows))
        if table in self._record.tables:
            return self._declared(table).csv()
        by_set = zip(self._record.evals, tables, strict=True)
        return csv_text(["Set", *tables[0].header], ([s, *r] for s, t in by_set for r in t.rows))

    def _declared(self, name: str) -> DeclaredTable:
        return DeclaredTable(name, self._record, {e.dataset: e for e in self._sets}, self._draws)

    def _tables(self, table: str = "leaderboard") -> list[Table]:
        if table not in self.table_names:
            raise refuse(
                f"{self.folder} has no table {table!r}.{suggestion(table, self.table_names)}"
            )
        if table in self._record.tables:
            return [self._declared(table).table()]
        make = {"leaderboard": leaderboard_table, "attacks": attacks_table}[table]
        return [make(evidence) for evidence in self._sets]


def load_results(folder: str | Path) -> Results:
    """Opens a run's folder. Raises InputError if it is none, or is damaged."""
    folder = Path(folder)
    record = read_record(folder)
    if not (record.complete and record.evals):
        raise refuse(f"the run in {folder} was cut off; run it again to finish it")
    file, figures = folder / "results.csv", []
    line = None
    try:
        for line, row in enumerate(read_csv(file), 2):  # noqa: B007 (the handler names the line)
            names = [row[column] for column in ("system", "dataset", "attacker", "metric", "group")]
            low, high = (float(row[bound]) if row[bound] else None for bound in ("low", "high"))
            system, dataset, attacker, metric, group = names
            value, n = float(row["value"]), int(row["n"])
            figures.append(Figure(system, dataset, attacker, metric, group, value, low, high, n))
    except (OSError, ValueError, KeyError) as error:
        message = f"this is not as vpbench wrote it ({type(error).__name__}: {error})"
        raise refuse(message, Place(str(file), line)) from None
    if len(figures) != record.figures:  # a lost row of a strong attacker would flatter a system
        message = f"this has {len(figures)} rows, but the run wrote {record.figures}"
        raise refuse(message, Place(str(file)))
    return Results(folder, record, figures)


def read_record(folder: Path) -> Record:
    file = folder / "run.json"
    if not file.is_file():
        hint = "" if folder.exists() else path_suggestion(folder)
        raise refuse(f"{folder} is not the folder of a run: it has no run.json.{hint}")
    try:
        values = read_json(file)
        if values["format"] > FORMAT:
            raise refuse(f"this run has format {values['format']}, which needs a newer vpbench")
        return Record.model_validate(values)
    except (OSError, ValueError, KeyError, TypeError):
        raise refuse("this is not a run.json as vpbench writes it", Place(str(file))) from None


def _frame(rows: list[dict[str, Any]], columns: list[str] | None) -> "pandas.DataFrame":
    import pandas

    return pandas.DataFrame(rows, columns=columns)
