"""What the commands do, as functions. Each raises InputError for bad input, before any work."""

from collections.abc import Sequence
from pathlib import Path

from vpbench.export.clips import MOST_CLIPS, clip_files
from vpbench.export.gather import gather
from vpbench.export.run_folder import check_run_folder, claim_run_folder, write_run_folder
from vpbench.pipeline.execute import Execution, count_tasks, execute_plan
from vpbench.pipeline.plan.speech_plan import SpeechPlanner
from vpbench.pipeline.plan.system_plan import plan_run
from vpbench.pipeline.recordings import find_recordings
from vpbench.pipeline.resolve.machine import Machine
from vpbench.pipeline.resolve.protocol import resolve_one_system, resolve_protocol
from vpbench.pipeline.tasks.speech import shards
from vpbench.problems import Problems, SourceLocation
from vpbench.protocol.document import Document
from vpbench.protocol.loading import LoadedProtocol, load_protocol, parse_protocol
from vpbench.protocol.schema import CONTROL, as_list
from vpbench.report.results import Results
from vpbench.run_folder.paths import file_name

PathLike = str | Path


class AnonymizerError(RuntimeError):
    """The anonymizer of `anonymize` failed."""


def run(
    protocol: PathLike,
    *,
    data: PathLike | None = None,
    out: PathLike | None = None,
    cache: PathLike | None = None,
    only: str | Sequence[str] = (),
    set: str | Sequence[str] = (),
    device: str = "auto",
    jobs: int | None = None,
    executor: str = "local",
    site: PathLike | None = None,
    ranks: int = 1,
    clips: int = 0,
    allow_commands: bool = False,
    quiet: bool = False,
) -> Results:
    """Anonymizes a corpus, attacks each system, and writes the run folder, as `vpbench run` does.

    For example, `vpbench.run("demo").leaderboard`.

    Args:
        protocol: a YAML file, or the name of a bundled protocol.
        data: the folder in which to look for the protocol's relative paths.
        out: the run folder. By default runs/NAME.
        cache: the folder for finished work. By default $VPBENCH_CACHE, or the user's cache folder.
        only: the systems to run beside the unprotected control. By default all.
        set: changes to the protocol, each as KEY=VALUE.
        device: "auto", "cpu", "cuda" or "cuda:N".
        jobs: the number of worker processes or Slurm jobs. By default one for each core.
        executor: where tasks run: "local" or "slurm".
        site: a file with the cluster's settings.
        ranks: the number of processes, each with a GPU, that share one training.
        clips: the number of speakers whose audio goes on the report page, which identifies them.
        allow_commands: whether to run the shell commands that a wav.scp holds.
        quiet: whether to hide the progress display.

    Returns:
        The results. A system that failed is in their `failures`.

    Raises:
        InputError: for bad input, before any work.
    """
    problems = Problems()
    with Machine(cache, device, jobs, quiet, problems, executor, site, ranks) as machine:
        loaded = load_protocol(protocol, as_list(set), data, allow_commands, problems)
        folder = _run_folder(loaded, out, clips, problems)
        setup = resolve_protocol(loaded, as_list(only), machine, problems)
        plan = plan_run(setup, machine, needs_trial_audio=clips > 0)
        with claim_run_folder(folder) as log:
            return _export(execute_plan(plan, machine, log), folder, clips)


def check(
    protocol: PathLike,
    *,
    data: PathLike | None = None,
    cache: PathLike | None = None,
    only: str | Sequence[str] = (),
    set: str | Sequence[str] = (),
    device: str = "auto",
    jobs: int | None = None,
    executor: str = "local",
    site: PathLike | None = None,
    ranks: int = 1,
    allow_commands: bool = False,
    quiet: bool = False,
) -> dict[str, dict[str, tuple[int, int]]]:
    """Validates a protocol and counts the work that is left, as `vpbench check` does.

    Args:
        protocol: a YAML file, or the name of a bundled protocol.
        data: the folder in which to look for the protocol's relative paths.
        cache: the folder for finished work. By default $VPBENCH_CACHE, or the user's cache folder.
        only: the systems to check beside the unprotected control. By default all.
        set: changes to the protocol, each as KEY=VALUE.
        device: "auto", "cpu", "cuda" or "cuda:N".
        jobs: the number of worker processes or Slurm jobs that the run would have.
        executor: where its tasks would run: "local" or "slurm".
        site: a file with the cluster's settings.
        ranks: the number of processes that would share one training.
        allow_commands: whether to run the shell commands that a wav.scp holds.
        quiet: whether to hide the progress display and the estimate of time and disk.

    Returns:
        The numbers of tasks as (cached, still to do), by system and then stage.

    Raises:
        InputError: with everything that is wrong.
    """
    problems = Problems()
    with Machine(cache, device, jobs, quiet, problems, executor, site, ranks) as machine:
        loaded = load_protocol(protocol, as_list(set), data, allow_commands, problems)
        setup = resolve_protocol(loaded, as_list(only), machine, problems)
    for system in setup.systems.values():
        if system.broken:
            problems.add(system.broken, loaded.document.location(*system.keys))
    problems.raise_any()
    return count_tasks(plan_run(setup, machine), machine)


def anonymize(
    system: str,
    source: PathLike,
    destination: PathLike,
    *,
    protocol: PathLike | None = None,
    data: PathLike | None = None,
    cache: PathLike | None = None,
    set: str | Sequence[str] = (),
    device: str = "auto",
    jobs: int | None = None,
    allow_commands: bool = False,
    quiet: bool = False,
) -> list[Path]:
    """Anonymizes an audio file or a folder of them, as `vpbench anonymize` does.

    Args:
        system: one of the protocol's anonymizers or, without a protocol, what `use:` takes.
        source: the file or folder to read.
        destination: the file (.wav or .flac) or folder to write.
        protocol: a YAML file or a bundled protocol that defines the system.
        data: the folder in which to look for the protocol's relative paths.
        cache: the folder for finished work. By default $VPBENCH_CACHE, or the user's cache folder.
        set: changes to the protocol, each as KEY=VALUE.
        device: "auto", "cpu", "cuda" or "cuda:N".
        jobs: the number of worker processes. By default one for each core.
        allow_commands: whether to run the shell commands that a wav.scp holds.
        quiet: whether to hide the progress display.

    Returns:
        The files that were written.

    Raises:
        InputError: for bad input, before any work.
        RuntimeError: if the anonymizer fails. Nothing is written then.
    """
    problems = Problems()
    with Machine(cache, device, jobs, quiet, problems) as machine:
        if protocol is None:
            loaded = _protocol_of_one(system, as_list(set), problems)
        else:
            loaded = load_protocol(protocol, as_list(set), data, allow_commands, problems)
        recordings = None
        with problems.collect():
            recordings = find_recordings(Path(source), Path(destination), machine.cache)
        utterances = recordings.utterances if recordings else ()
        setup = resolve_one_system(loaded, system, utterances, machine, problems)
        assert recordings
        if system in setup.systems and setup.systems[system].broken:
            raise AnonymizerError(setup.systems[system].broken)
        speech = SpeechPlanner(setup, machine.graph).anonymized(system, shards(utterances), "trial")
        if failures := machine.execute([part.audio for part in speech if part.audio]):
            raise AnonymizerError(next(iter(failures.values())).message)
        recordings.export(speech)
    return list(recordings.destinations.values())


def _run_folder(
    protocol: LoadedProtocol, out: PathLike | None, clips: int, problems: Problems
) -> Path:
    """Checks --out and --clips now, so that no work is done that cannot be exported."""
    if not 0 <= clips <= MOST_CLIPS:
        problems.add(f"--clips {clips}: there may be up to {MOST_CLIPS}")
    folder = Path(out or Path("runs", file_name(protocol.settings.name)))
    with problems.collect():
        check_run_folder(folder)
    return folder


def _export(execution: Execution, folder: Path, clips: int) -> Results:
    gathered = gather(execution)
    if clips:
        gathered.files.update(clip_files(execution.plan.systems, execution.failures, clips))
    return write_run_folder(folder, gathered, clips > 0)


def _protocol_of_one(use: str, settings: Sequence[str], problems: Problems) -> LoadedProtocol:
    """A protocol that holds nothing but that anonymizer."""
    anonymizers = {} if use == CONTROL else {use: {"use": use}}
    document = Document({"anonymizers": anonymizers}, {(): SourceLocation(use)})
    document.apply(settings, problems)
    return parse_protocol(document, problems)
