"""Writes a run's folder. It replaces what an earlier run wrote there, and nothing else."""

import fcntl
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from vpbench.export.gather import LISTS, Gathered
from vpbench.files import atomic, check_writable, sha256, write_json
from vpbench.keys import digest
from vpbench.problems import input_error, join_names
from vpbench.protocol.schema import CONTROL, ChallengeSummary
from vpbench.ranking.flags import dataset_flags, system_flags
from vpbench.ranking.verdict import DatasetResults
from vpbench.report.results import Format, Results
from vpbench.report.tables.challenge import submission_archive, summary_text
from vpbench.run_folder.metadata import RunMetadata
from vpbench.run_folder.paths import file_name
from vpbench.run_folder.reading import read_metadata, run_in
from vpbench.run_folder.resamples import RESAMPLES_FILE, Resamples, packed

PACKAGE = Path(__file__).parent.parent
PAGE = "report.html"
SUFFIXES: dict[Format, str] = {"csv": "csv", "latex": "tex", "markdown": "md"}
#: The names that a run writes in its folder, and so would replace.
OURS = (
    "results.csv",
    "timings.csv",
    "log.txt",
    "scores",
    "utterances",
    "training",
    "tables",
    RESAMPLES_FILE,
    PAGE,
    *(f"leaderboard.{suffix}" for suffix in SUFFIXES.values()),
)


def check_run_folder(folder: Path, with_lists: bool) -> None:
    """Raises InputError if a run cannot write there, or would replace files that no run wrote."""
    check_writable(folder, "--out")
    if (folder / "run.json").exists():
        read_metadata(folder)
        return
    taken = [name for name in OURS if (folder / name).exists()]
    if with_lists and (folder / LISTS).exists():
        taken.append(LISTS)
    if taken:
        raise input_error(
            f"{folder} is no run's folder, yet holds {join_names(taken)}; choose another --out"
        )


@contextmanager
def claim_run_folder(folder: Path) -> Iterator[Path]:
    """Keeps other runs out of the folder, and yields its log, emptied. Earlier results stay.

    Raises InputError if another run is writing there.
    """
    if not (folder / "run.json").exists():
        _save(folder, RunMetadata())
    file = (folder / "log.txt").absolute()
    if file.is_symlink():  # or what it points to would be emptied
        file.unlink()
    with file.open("ab") as log:
        try:
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            message = f"another run is writing to {folder}; wait for it, or choose another --out"
            raise input_error(message) from None
        except OSError:  # a file system without locks, which must not stop a single run
            pass
        log.truncate(0)
        yield file


def write_run_folder(folder: Path, run: Gathered, clips: bool) -> Results:
    """Writes the run's results, tables and page, and removes what only an earlier run had."""
    metadata = run.metadata
    results = Results(run_in(folder, metadata, run.figures, Resamples(lambda: run.resamples)))
    files: dict[str, str | bytes | Path] = {
        **run.files,
        RESAMPLES_FILE: packed(run.resamples),
        **_table_files(results),
        **_challenge_files(results._datasets, metadata),
    }
    metadata.figures = len(run.figures)
    metadata.flags = {each.dataset: _flags_by_system(each) for each in results._datasets}

    # Until the end, run.json says that the run is incomplete, and lists the earlier run's files
    # too. So a run that is cut off is never read, and the next one still clears up after both.
    names = {*files, PAGE}
    stale = set(read_metadata(folder).files) - names
    metadata.files = sorted((names | stale) - run.exported)
    _save(folder, metadata)
    for name, content in files.items():
        _write_file(folder / name, content)
    _remove_files(folder, stale)
    metadata.complete = True
    metadata.files = sorted(names - run.exported)
    _write_page(results, metadata, files, clips)
    _save(folder, metadata)
    return results


def _table_files(results: Results) -> dict[str, str]:
    files = {}
    for format, suffix in SUFFIXES.items():
        for table in results.table_names:
            stem = table if table == "leaderboard" else f"tables/{file_name(table)}"
            files[f"{stem}.{suffix}"] = results.text(format, table)
    return files


def _challenge_files(
    datasets: list[DatasetResults], metadata: RunMetadata
) -> dict[str, str | bytes]:
    """Returns the VoicePrivacy Challenge's summary of each system, if the protocol asks for it."""
    attackers = metadata.protocol.get("challenge_summary")
    if not attackers or metadata.limit:
        return {}
    settings = ChallengeSummary(**attackers)
    files: dict[str, str | bytes] = {}
    for name, system in metadata.systems.items():
        if name != CONTROL and not system.failures:
            suffix = f"_{file_name(name)}"
            files[f"challenge/result_for_rank{suffix}"] = summary_text(datasets, settings, name)
            archive = submission_archive(datasets, settings, name, suffix)
            files[f"challenge/result_for_submission{suffix}.zip"] = archive
    return files


def _flags_by_system(results: DatasetResults) -> dict[str, list[str]]:
    return {
        system: [*system_flags(results, system), *dataset_flags(results)]
        for system in results.metadata.systems
    }


def _write_file(file: Path, content: str | bytes | Path) -> None:
    with atomic(file) as temporary:
        if isinstance(content, Path):
            shutil.copyfile(content, temporary)
        elif isinstance(content, str):
            temporary.write_bytes(content.encode())
        else:
            temporary.write_bytes(content)


def _remove_files(folder: Path, names: Iterable[str]) -> None:
    """Removes files, and folders that this leaves empty, but nothing outside `folder`."""
    for name in names:
        file = folder / name
        if file.resolve().is_relative_to(folder.resolve()):
            file.unlink(missing_ok=True)
            with suppress(OSError):
                file.parent.rmdir()


def _write_page(
    results: Results, metadata: RunMetadata, files: Mapping[str, object], clips: bool
) -> None:
    """Drawing takes a second or two, so a page of the same results and the same code is kept."""
    inputs = [str(files["results.csv"]), str(files["timings.csv"]), metadata.model_dump_json()]
    stamp = f"\n<!-- {digest(_source_hashes(), inputs)} -->\n".encode()
    file = results.folder / PAGE
    is_current = file.is_file() and file.read_bytes().endswith(stamp)
    if clips or not is_current:
        _write_file(file, results.html(clips=clips).encode() + stamp)


def _source_hashes() -> list[str]:
    """Hashes every module and template of vpbench, since the page rests on many of its packages."""
    files = [*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.html")]
    # An editor's lock file may be a link to nowhere.
    return [sha256(file) for file in sorted(files) if file.is_file()]


def _save(folder: Path, metadata: RunMetadata) -> None:
    write_json(folder / "run.json", metadata.model_dump(mode="json"), indent=1)
