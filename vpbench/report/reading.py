"""Reads a run's folder, and refuses one that is damaged."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from vpbench.csvfile import read_csv
from vpbench.files import read_json
from vpbench.problems import Place, path_suggestion, refuse
from vpbench.report.draws import Draws, unpacked
from vpbench.report.merge import Run
from vpbench.report.record import FORMAT, Figure, Record


def read_run(folder: Path) -> Run:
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
    return run_in(folder, record, figures, Draws(lambda: unpacked(folder, figures)))


def run_in(folder: Path, record: Record, figures: Sequence[Figure], draws: Draws) -> Run:
    return Run(record, figures, draws, {system: (folder, system) for system in record.systems})


def read_speeds(run: Run) -> dict[str, float]:
    """Each system's real-time factor, where its timings are at hand."""
    found: dict[str, float] = {}
    for system, (folder, name) in run.origins.items():
        with suppress(OSError, ValueError, KeyError):
            for row in read_csv(folder / "timings.csv"):
                found |= {system: float(row["rtf"])} if row["system"] == name and row["rtf"] else {}
    return found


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
