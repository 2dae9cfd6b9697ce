"""Writes a run's folder. It replaces what an earlier run wrote there, and nothing else."""

import shutil
from contextlib import suppress
from pathlib import Path

from vpbench.files import atomic, check_writable, write_json
from vpbench.problems import refuse, some
from vpbench.report.draws import DRAWS, Draws, packed
from vpbench.report.flags import dataset_flags, system_flags
from vpbench.report.gather import Gathered, file_name
from vpbench.report.record import Record
from vpbench.report.results import Format, Results, read_record

SUFFIXES: dict[Format, str] = {"csv": "csv", "latex": "tex", "markdown": "md"}
OURS = ("results.csv", "timings.csv", "log.txt", "scores", "utterances", "training", "tables")


def check_run_folder(folder: Path) -> None:
    check_writable(folder, "--out")
    if (folder / "run.json").exists():
        read_record(folder)
        return
    names = [*OURS, DRAWS, *(f"leaderboard.{suffix}" for suffix in SUFFIXES.values())]
    if taken := [name for name in names if (folder / name).exists()]:
        raise refuse(f"{folder} is no run's folder, yet holds {some(taken)}; choose another --out")


def claim_run_folder(folder: Path) -> Path:
    """Marks a new folder as a run's, and returns its log, emptied. Earlier results stay."""
    if not (folder / "run.json").exists():
        _save(folder, Record())
    (folder / "log.txt").unlink(missing_ok=True)
    return folder / "log.txt"


def write_run_folder(folder: Path, run: Gathered) -> Results:
    record, files = run.record, dict(run.files)
    results = Results(folder, record, run.figures, Draws(lambda: run.draws))
    files[DRAWS] = packed(run.draws)
    for format, suffix in SUFFIXES.items():
        files[f"leaderboard.{suffix}"] = results.text(format)
        for table in results.table_names[1:]:
            files[f"tables/{file_name(table)}.{suffix}"] = results.text(format, table)
    record.figures = len(run.figures)
    record.flags = {
        e.dataset: {name: [*system_flags(e, name), *dataset_flags(e)] for name in record.systems}
        for e in results._sets
    }
    stale = set(read_record(folder).files) - files.keys()
    record.files = sorted({*files, *stale} - run.exported)
    _save(folder, record)
    for name, content in files.items():
        with atomic(folder / name) as temporary:
            if isinstance(content, Path):
                shutil.copyfile(content, temporary)
            else:
                temporary.write_bytes(content.encode() if isinstance(content, str) else content)
    for path in (folder / name for name in stale):
        if path.resolve().is_relative_to(folder.resolve()):
            path.unlink(missing_ok=True)
            with suppress(OSError):
                path.parent.rmdir()
    record.complete, record.files = True, sorted(files.keys() - run.exported)
    _save(folder, record)
    return results


def _save(folder: Path, record: Record) -> None:
    write_json(folder / "run.json", record.model_dump(mode="json"), indent=1)
