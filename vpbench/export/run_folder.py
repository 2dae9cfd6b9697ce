"""Writes a run's folder. It replaces what an earlier run wrote there, and nothing else."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from vpbench.export.gather import Gathered
from vpbench.files import atomic, check_writable, sha256, write_json
from vpbench.keys import digest
from vpbench.problems import input_error, join_names
from vpbench.protocol.schema import CONTROL, ChallengeSummary
from vpbench.ranking.flags import dataset_flags, system_flags
from vpbench.report.results import Format, Results
from vpbench.report.tables.challenge import summary_text
from vpbench.run_folder.metadata import RunMetadata
from vpbench.run_folder.paths import file_name
from vpbench.run_folder.reading import read_metadata, run_in
from vpbench.run_folder.resamples import RESAMPLES_FILE, Resamples, packed

PAGE = "report.html"
SUFFIXES: dict[Format, str] = {"csv": "csv", "latex": "tex", "markdown": "md"}
OURS = ("results.csv", "timings.csv", "log.txt", "scores", "utterances", "training", "tables")


def check_run_folder(folder: Path) -> None:
    check_writable(folder, "--out")
    if (folder / "run.json").exists():
        read_metadata(folder)
        return
    names = [
        *OURS,
        RESAMPLES_FILE,
        PAGE,
        *(f"leaderboard.{suffix}" for suffix in SUFFIXES.values()),
    ]
    if taken := [name for name in names if (folder / name).exists()]:
        raise input_error(
            f"{folder} is no run's folder, yet holds {join_names(taken)}; choose another --out"
        )


def claim_run_folder(folder: Path) -> Path:
    """Marks a new folder as a run's, and returns its log, emptied. Earlier results stay."""
    if not (folder / "run.json").exists():
        _save(folder, RunMetadata())
    (folder / "log.txt").unlink(missing_ok=True)
    return folder / "log.txt"


def write_run_folder(folder: Path, run: Gathered, clips: bool) -> Results:
    metadata, files = run.metadata, dict(run.files)
    results = Results(run_in(folder, metadata, run.figures, Resamples(lambda: run.resamples)))
    files[RESAMPLES_FILE] = packed(run.resamples)
    for format, suffix in SUFFIXES.items():
        files[f"leaderboard.{suffix}"] = results.text(format)
        for table in results.table_names[1:]:
            files[f"tables/{file_name(table)}.{suffix}"] = results.text(format, table)
    if attackers := metadata.protocol.get("challenge_summary"):
        for system in (
            name for name, s in metadata.systems.items() if name != CONTROL and not s.failures
        ):
            text = summary_text(results._sets, ChallengeSummary(**attackers), system)
            files[f"challenge/result_for_rank_{file_name(system)}"] = text
    metadata.figures = len(run.figures)
    metadata.flags = {
        e.dataset: {name: [*system_flags(e, name), *dataset_flags(e)] for name in metadata.systems}
        for e in results._sets
    }
    stale = set(read_metadata(folder).files) - {*files, PAGE}
    metadata.files = sorted({*files, *stale, PAGE} - run.exported)
    _save(folder, metadata)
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
    metadata.complete, metadata.files = True, sorted({*files, PAGE} - run.exported)
    _write_page(results, metadata, files, clips)
    _save(folder, metadata)
    return results


def _write_page(
    results: Results, metadata: RunMetadata, files: Mapping[str, object], clips: bool
) -> None:
    """Drawing takes a second or two, so a page that was made of the same is kept."""
    code = sorted(map(sha256, Path(__file__).parent.glob("*.*")))
    made_of = [str(files[name]) for name in ("results.csv", "timings.csv")]
    stamp = f"\n<!-- {digest(code, made_of, metadata.model_dump_json())} -->\n".encode()
    file = results.folder / PAGE
    if clips or not (file.is_file() and file.read_bytes().endswith(stamp)):
        with atomic(file) as temporary:
            temporary.write_bytes(results.html(clips=clips).encode() + stamp)


def _save(folder: Path, metadata: RunMetadata) -> None:
    write_json(folder / "run.json", metadata.model_dump(mode="json"), indent=1)
