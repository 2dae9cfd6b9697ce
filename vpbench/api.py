"""`vpbench.run` and `vpbench.check`. Each raises InputError for bad input, before any work."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vpbench.export.clips import MOST_CLIPS, clip_files
from vpbench.export.gather import gather
from vpbench.export.run_folder import check_run_folder, claim_run_folder, write_run_folder
from vpbench.pipeline.execute import Execution, count_tasks, execute_plan
from vpbench.pipeline.plan.system_plan import plan_run
from vpbench.pipeline.resolve.machine import Machine
from vpbench.pipeline.resolve.protocol import resolve_protocol
from vpbench.problems import Problems
from vpbench.protocol.loading import Changes, LoadedProtocol, load_protocol
from vpbench.protocol.schema import as_list
from vpbench.report.results import Results
from vpbench.run_folder.paths import file_name

PathLike = str | Path


def run(
    protocol: PathLike | Mapping[str, Any],
    *,
    system: object = None,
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
    limit: int | None = None,
    debug: bool = False,
    quiet: bool = False,
) -> Results:
    """Anonymizes a corpus, attacks each system, and writes the run folder, as `vpbench run` does.

    For example, `vpbench.run("demo").leaderboard`.

    Args:
        protocol: a YAML file, the name of a bundled protocol, or a dictionary with the same keys.
            In that, a plugin may be a function, a class or an instance.
        system: an anonymizer to run in place of the protocol's own, or a list of them. Each is what
            `use:` takes, or a function, a class or an instance.
        data: the folder in which to look for the protocol's relative paths.
        out: the run folder. By default runs/NAME, with any `system` and `limit` in the name.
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
        limit: tries the protocol on that many utterances. The result is marked as no verdict.
        debug: whether to do all in this process, so that `breakpoint()` works and the first
            exception of a plugin is raised as it is.
        quiet: whether to hide the progress display.

    Returns:
        The results. A system that failed is in their `failures`.

    Raises:
        InputError: for bad input, before any work.
    """
    problems = Problems()
    with Machine(cache, device, jobs, quiet, problems, executor, site, ranks, debug) as machine:
        changes = Changes(as_list(set), _systems(system), data, allow_commands)
        loaded = load_protocol(protocol, changes, machine.graph.store.objects, problems)
        folder = _run_folder(loaded, out, clips, limit, problems)
        setup = resolve_protocol(loaded, as_list(only), machine, problems, limit)
        plan = plan_run(setup, machine, needs_trial_audio=clips > 0)
        command = _command(protocol, changes, as_list(only), limit, ranks)
        with claim_run_folder(folder) as log:
            return _export(execute_plan(plan, machine, log), folder, clips, command)


def check(
    protocol: PathLike | Mapping[str, Any],
    *,
    system: object = None,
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
    limit: int | None = None,
    quiet: bool = False,
) -> dict[str, dict[str, tuple[int, int]]]:
    """Validates a protocol and counts the work that is left, as `vpbench check` does.

    Args:
        protocol: a YAML file, the name of a bundled protocol, or a dictionary with the same keys.
            In that, a plugin may be a function, a class or an instance.
        system: an anonymizer to run in place of the protocol's own, or a list of them. Each is what
            `use:` takes, or a function, a class or an instance.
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
        limit: the number of utterances that the run would be tried on.
        quiet: whether to hide the progress display and the estimate of time and disk.

    Returns:
        The numbers of tasks as (cached, still to do), by system and then stage.

    Raises:
        InputError: with everything that is wrong.
    """
    problems = Problems()
    with Machine(cache, device, jobs, quiet, problems, executor, site, ranks) as machine:
        changes = Changes(as_list(set), _systems(system), data, allow_commands)
        loaded = load_protocol(protocol, changes, machine.graph.store.objects, problems)
        setup = resolve_protocol(loaded, as_list(only), machine, problems, limit)
    for config in setup.systems.values():
        if config.broken:
            problems.add(config.broken, loaded.document.location(*config.keys))
    problems.raise_any()
    return count_tasks(plan_run(setup, machine), machine)


def _systems(system: object) -> Sequence[object]:
    if system is None:
        return ()
    return system if isinstance(system, list | tuple) else [system]


def _command(
    protocol: object, changes: Changes, only: Sequence[str], limit: int | None, ranks: int
) -> str:
    """The command line with the flags that bear on the results, and no path of this machine."""
    words = ["vpbench", "run", str(protocol) if isinstance(protocol, str | Path) else "DICTIONARY"]
    flags = {
        "--data": ["DATA"] if changes.data else [],
        "--system": [each if isinstance(each, str) else "OBJECT" for each in changes.systems],
        "--only": only,
        "--set": changes.settings,
        "--limit": [str(limit)] if limit else [],
        "--ranks": [str(ranks)] if ranks > 1 else [],
    }
    for flag, values in flags.items():
        for value in values:
            words += [flag, value]
    return shlex.join(Path(word).name if word.startswith(("/", "~")) else word for word in words)


def _run_folder(
    protocol: LoadedProtocol,
    out: PathLike | None,
    clips: int,
    limit: int | None,
    problems: Problems,
) -> Path:
    """Checks --out and --clips now, so that no work is done that cannot be exported."""
    if not 0 <= clips <= MOST_CLIPS:
        problems.add(f"--clips {clips}: there may be up to {MOST_CLIPS}")
    words = [protocol.settings.name, *protocol.added[:3], *(["limited"] if limit else [])]
    folder = Path(out or Path("runs", file_name("-".join(words))))
    with problems.collect():
        check_run_folder(folder, with_lists="corpus" in protocol.settings.data)
    return folder


def _export(execution: Execution, folder: Path, clips: int, command: str) -> Results:
    gathered = gather(execution)
    gathered.metadata.command = command
    if clips:
        gathered.files.update(clip_files(execution.plan.systems, execution.failures, clips))
    return write_run_folder(folder, gathered, clips > 0)
