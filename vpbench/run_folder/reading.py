"""Reads a run's folder, and refuses one that is damaged."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from vpbench.csvfile import read_csv
from vpbench.files import read_json
from vpbench.problems import SourceLocation, input_error, path_suggestion
from vpbench.run_folder.merge import Run
from vpbench.run_folder.metadata import FORMAT, ResultRow, RunMetadata
from vpbench.run_folder.resamples import Resamples, unpacked


def read_run(folder: Path) -> Run:
    metadata = read_metadata(folder)
    if not (metadata.complete and metadata.evals):
        raise input_error(f"the run in {folder} was cut off; run it again to finish it")
    file, figures = folder / "results.csv", []
    line = None
    try:
        for line, row in enumerate(read_csv(file), 2):  # noqa: B007 (the handler names the line)
            names = [row[column] for column in ("system", "dataset", "attacker", "metric", "group")]
            low, high = (float(row[bound]) if row[bound] else None for bound in ("low", "high"))
            system, dataset, attacker, metric, group = names
            value, n = float(row["value"]), int(row["n"])
            figures.append(ResultRow(system, dataset, attacker, metric, group, value, low, high, n))
    except (OSError, ValueError, KeyError) as error:
        message = f"this is not as vpbench wrote it ({type(error).__name__}: {error})"
        raise input_error(message, SourceLocation(str(file), line)) from None
    if len(figures) != metadata.figures:  # a lost row of a strong attacker would flatter a system
        message = f"this has {len(figures)} rows, but the run wrote {metadata.figures}"
        raise input_error(message, SourceLocation(str(file)))
    return run_in(folder, metadata, figures, Resamples(lambda: unpacked(folder, figures)))


def run_in(
    folder: Path, metadata: RunMetadata, figures: Sequence[ResultRow], resamples: Resamples
) -> Run:
    return Run(
        metadata, figures, resamples, {system: (folder, system) for system in metadata.systems}
    )


def read_speeds(run: Run) -> dict[str, float]:
    """Each system's real-time factor, where its timings are at hand."""
    found: dict[str, float] = {}
    for system, (folder, name) in run.origins.items():
        with suppress(OSError, ValueError, KeyError):
            for row in read_csv(folder / "timings.csv"):
                found |= {system: float(row["rtf"])} if row["system"] == name and row["rtf"] else {}
    return found


def read_metadata(folder: Path) -> RunMetadata:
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
