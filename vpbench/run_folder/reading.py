"""Reads a run's folder, and refuses one that is damaged."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from vpbench.csvfile import read_csv
from vpbench.files import read_json
from vpbench.problems import SourceLocation, input_error, path_suggestion
from vpbench.run_folder.merge import Run
from vpbench.run_folder.metadata import FORMAT, ResultRow, RunMetadata
from vpbench.run_folder.resamples import Resamples, unpacked


def read_run(folder: Path) -> Run:
    """Reads a finished run. Its resamples are read only when they are needed."""
    metadata = read_metadata(folder)
    if not (metadata.complete and metadata.evals):
        raise input_error(f"the run in {folder} was cut off; run it again to finish it")
    file = folder / "results.csv"
    rows = _read_results(file)
    if len(rows) != metadata.figures:  # a lost row of a strong attacker would flatter a system
        message = f"this has {len(rows)} rows, but the run wrote {metadata.figures}"
        raise input_error(message, SourceLocation(str(file)))
    return run_in(folder, metadata, rows, Resamples(lambda: unpacked(folder, rows)))


def _read_results(file: Path) -> list[ResultRow]:
    rows = []
    line = None
    try:
        for line, cells in enumerate(read_csv(file), 2):  # noqa: B007 (the handler names the line)
            rows.append(_result_row(cells))
    except (OSError, ValueError, KeyError) as error:
        message = f"this is not as vpbench wrote it ({type(error).__name__}: {error})"
        raise input_error(message, SourceLocation(str(file), line)) from None
    return rows


def _result_row(cells: Mapping[str, str]) -> ResultRow:
    return ResultRow(
        system=cells["system"],
        dataset=cells["dataset"],
        attacker=cells["attacker"],
        metric=cells["metric"],
        group=cells["group"],
        low=float(cells["low"]) if cells["low"] else None,
        high=float(cells["high"]) if cells["high"] else None,
        value=float(cells["value"]),
        n=int(cells["n"]),
    )


def run_in(
    folder: Path, metadata: RunMetadata, rows: Sequence[ResultRow], resamples: Resamples
) -> Run:
    """Returns a run all of whose systems have their files in one folder."""
    origins = {system: (folder, system) for system in metadata.systems}
    return Run(metadata, rows, resamples, origins)


def read_speeds(run: Run) -> dict[str, float]:
    """Returns each system's real-time factor, where its timings are at hand."""
    speeds = {}
    for system, (folder, name) in run.origins.items():
        with suppress(OSError, ValueError, KeyError):
            for row in read_csv(folder / "timings.csv"):
                if row["system"] == name and row["rtf"]:
                    speeds[system] = float(row["rtf"])
    return speeds


def read_metadata(folder: Path) -> RunMetadata:
    """Reads run.json. Raises InputError if it is absent, damaged or of a newer format."""
    file = folder / "run.json"
    if not file.is_file():
        hint = "" if folder.exists() else path_suggestion(folder)
        raise input_error(f"{folder} is not the folder of a run: it has no run.json.{hint}")
    try:
        values = read_json(file)
        if values["format"] > FORMAT:
            raise input_error(
                f"this run has format {values['format']}, which needs a newer vpbench"
            )
        return RunMetadata.model_validate(values)
    except (OSError, ValueError, KeyError, TypeError):
        raise input_error(
            "this is not a run.json as vpbench writes it", SourceLocation(str(file))
        ) from None
