"""What the commands do, as functions. Each raises InputError for bad input, before any work."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from vpbench.export.clips import MOST_CLIPS, clip_files
from vpbench.export.gather import gather
from vpbench.export.provenance import describe
from vpbench.export.run_folder import check_run_folder, claim_run_folder, write_run_folder
from vpbench.pipeline.plan.speech_plan import SpeechPlanner
from vpbench.pipeline.plan.system_plan import SystemPlan, plan_system
from vpbench.pipeline.recordings import find_recordings
from vpbench.pipeline.resolve.machine import Machine
from vpbench.pipeline.resolve.setup import Setup, set_up
from vpbench.pipeline.tasks.speech import shards
from vpbench.problems import InputError, Problems, SourceLocation, path_suggestion
from vpbench.protocol.document import Document, read_document
from vpbench.protocol.schema import CONTROL
from vpbench.report.results import Results
from vpbench.run_folder.paths import file_name

PathLike = str | Path


class AnonymizerError(RuntimeError):
    pass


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
    """Runs a protocol, as `vpbench run` does. A system that fails is in `Results.failures`."""
    problems = Problems()
    with Machine(cache, device, jobs, quiet, problems, executor, site, ranks) as machine:
        document = _read(protocol, set, data, allow_commands, problems)
        if not 0 <= clips <= MOST_CLIPS:
            problems.add(f"--clips {clips}: there may be up to {MOST_CLIPS}")
        folder = Path(out or Path("runs", file_name(str(document.values.get("name")))))
        with problems.collect():
            check_run_folder(folder)
        setup, plans = _plan(document, only, machine, problems)
        goals = [goal for plan in plans.values() for goal in plan.goals]
        if clips:  # the audio may have left the cache, while all that was made of it is there
            speech = (
                part for plan in plans.values() for each in plan.trial.values() for part in each
            )
            goals += [part.audio for part in speech if part.audio]
        machine.announce(f"Running {setup.protocol.name}", goals)
        failures = machine.execute(goals, claim_run_folder(folder).absolute())
        machine.pool.stop()
        record = describe(setup, machine.device, machine.ranks)
        gathered = gather(record, plans, failures, machine.graph)
        gathered.files.update(clip_files(plans, failures, clips) if clips else ())
        return write_run_folder(folder, gathered, clips > 0)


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
    """Validates a protocol. Returns (cached, still to do) in tasks, by system and then stage."""
    problems = Problems()
    with Machine(cache, device, jobs, quiet, problems, executor, site, ranks) as machine:
        setup, plans = _plan(
            _read(protocol, set, data, allow_commands, problems), only, machine, problems
        )
    for config in setup.systems.values():
        if config.broken:
            problems.add(config.broken, setup.document.location(*config.keys))
    problems.raise_any()
    goals = [goal for plan in plans.values() for goal in plan.goals]
    graph, missing, counts = machine.graph, machine.announce(setup.protocol.name, goals), {}
    for name, plan in plans.items():
        left = graph.upstream(plan.goals, stop=lambda key: key not in missing)
        every, todo = (
            Counter(graph.tasks[key].stage for key in keys)
            for keys in (graph.upstream(plan.goals), left)
        )
        counts[name] = {stage: (n - todo[stage], todo[stage]) for stage, n in every.items()}
    return counts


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
    """Anonymizes a file or a folder, and returns the files written.

    `system` is one of the protocol's, or without a protocol what `use:` takes. Raises
    RuntimeError, and writes nothing, if the anonymizer fails.
    """
    problems = Problems()
    with Machine(cache, device, jobs, quiet, problems) as machine:
        if protocol is None:
            values = {"anonymizers": {} if system == CONTROL else {system: {"use": system}}}
            document = Document(values, {(): SourceLocation(system)})
            document.apply(_many(set), problems)
        else:
            document = _read(protocol, set, data, allow_commands, problems)
        recordings = None
        with problems.collect():
            recordings = find_recordings(Path(source), Path(destination), machine.cache)
        utterances = recordings.utterances if recordings else ()
        setup = set_up(document, [system], machine, problems, utterances)
        assert recordings
        if (config := setup.systems.get(system)) and config.broken:
            raise AnonymizerError(config.broken)
        speech = SpeechPlanner(setup, machine.graph).anonymized(system, shards(utterances), "trial")
        for failure in machine.execute([part.audio for part in speech if part.audio]).values():
            raise AnonymizerError(failure.message)
        recordings.export(speech)
    return list(recordings.destinations.values())


def _many(values: str | Sequence[str]) -> Sequence[str]:
    return [values] if isinstance(values, str) else values


def _read(
    protocol: PathLike,
    settings: str | Sequence[str],
    data: PathLike | None,
    allow_commands: bool,
    problems: Problems,
) -> Document:
    folder = Path(data).expanduser() if data else None
    if folder and not folder.is_dir():
        problems.add(f"--data {data} is not a folder.{path_suggestion(folder)}")
    try:
        document = read_document(protocol, folder, problems)
    except InputError as error:
        raise InputError(*problems, *error.problems) from None
    document.allow_commands = allow_commands
    document.apply(_many(settings), problems)
    return document


def _plan(
    document: Document, only: str | Sequence[str], machine: Machine, problems: Problems
) -> tuple[Setup, dict[str, SystemPlan]]:
    setup = set_up(document, _many(only), machine, problems)
    planner = SpeechPlanner(setup, machine.graph, machine.ranks)
    return setup, {name: plan_system(planner, name) for name in (CONTROL, *setup.systems)}
