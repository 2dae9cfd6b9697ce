"""`vpbench.anonymize`."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vpbench.anonymizing.arrays import read_output, write_input
from vpbench.anonymizing.journal import Journal, secret_seed
from vpbench.anonymizing.recordings import Recording, find_recordings, read_targets
from vpbench.arrays import Array
from vpbench.data.audio import SAMPLE_RATE
from vpbench.data.utterance import Utterance
from vpbench.keys import digest
from vpbench.pipeline.plan.speech_plan import SpeechPlanner
from vpbench.pipeline.resolve.machine import Machine
from vpbench.pipeline.resolve.protocol import resolve_one_system
from vpbench.pipeline.tasks.speech import shards
from vpbench.problems import Problems, input_error, suggestion
from vpbench.protocol.loading import Changes, LoadedProtocol, load_protocol
from vpbench.protocol.schema import CONTROL, as_list

PathLike = str | Path
CHANNELS = ("apart", "mix")


class AnonymizerError(RuntimeError):
    """The anonymizer of `anonymize` failed."""


@dataclass(frozen=True)
class Options:
    """The arguments of `anonymize` that have the same names."""

    targets: PathLike | None
    channels: str
    keep_rate: bool
    seed: int | None


def anonymize(
    system: object,
    source: PathLike | Array,
    destination: PathLike | None = None,
    *,
    protocol: PathLike | Mapping[str, Any] | None = None,
    targets: PathLike | None = None,
    channels: str = "apart",
    keep_rate: bool = False,
    rate: int = SAMPLE_RATE,
    seed: int | None = None,
    data: PathLike | None = None,
    cache: PathLike | None = None,
    set: str | Sequence[str] = (),
    device: str = "auto",
    jobs: int | None = None,
    allow_commands: bool = False,
    debug: bool = False,
    quiet: bool = False,
) -> Any:
    """Anonymizes an array, an audio file or a folder of them, as `vpbench anonymize` does.

    For example, `vpbench.anonymize("mcadams", samples, rate=44100)`.

    Args:
        system: one of the protocol's anonymizers, what `use:` takes, or a function, class or
            instance.
        source: the file or folder to read, or samples as an array with one axis or two.
        destination: the file (.wav or .flac) or folder to write. An array needs none. In a folder,
            what an earlier call made of the same input in the same way is kept.
        protocol: a YAML file, a bundled protocol or a dictionary that defines the system.
        targets: a folder with a subfolder of recordings for each target speaker of a converter.
        channels: "apart" anonymizes each channel as a speaker of its own, and "mix" their mean.
        keep_rate: whether files are written at their own rate, and not at 16 kHz. Their content
            above 8 kHz is gone in either case.
        rate: the samples per second of an array. It is returned at that rate.
        seed: makes the random draws repeatable, for anyone who knows it. By default it is that of
            the protocol or of `set` if one is written there, and else a secret.
        data: the folder in which to look for the protocol's relative paths.
        cache: the folder for finished work. By default $VPBENCH_CACHE, or the user's cache folder.
        set: changes to the protocol, each as KEY=VALUE.
        device: "auto", "cpu", "cuda" or "cuda:N".
        jobs: the number of worker processes. By default one for each core.
        allow_commands: whether to run the shell commands that a wav.scp holds.
        debug: whether to run in this process, and raise the anonymizer's own exception.
        quiet: whether to hide the progress display.

    Returns:
        The list of output files. Without a `destination`, the samples as a float32 array.

    Raises:
        InputError: for bad input, before any work.
        RuntimeError: if the anonymizer fails. Nothing is written then.
    """
    problems = Problems()
    if channels not in CHANNELS:
        raise input_error(
            f"--channels {channels}: there is no such.{suggestion(channels, CHANNELS)}"
        )
    is_array = not isinstance(source, str | os.PathLike)
    if not is_array and destination is None:
        raise input_error(f"{source} needs a destination; only an array is returned")
    options = Options(targets, channels, keep_rate or destination is None, seed)
    with (
        Machine(cache, device, jobs, quiet, problems, debug=debug) as machine,
        tempfile.TemporaryDirectory() as folder,
    ):
        changes = Changes(as_list(set), [system], data, allow_commands)
        if protocol is None:  # the system's name is then all of its `use`
            protocol = {"anonymizers": {system: system}} if _is_use(system) else {}
        loaded = load_protocol(protocol, changes, machine.graph.store.objects, problems)
        given = write_input(source, rate, Path(folder)) if is_array else Path(str(source))
        wanted = Path(destination or Path(folder, "output.wav"))
        files = _anonymize_files(loaded, given, wanted, options, machine, problems)
        return files if destination else read_output(files[0], source)  # type: ignore[arg-type]


def _is_use(system: object) -> bool:
    return isinstance(system, str) and system != CONTROL


def _anonymize_files(
    protocol: LoadedProtocol,
    source: Path,
    destination: Path,
    options: Options,
    machine: Machine,
    problems: Problems,
) -> list[Path]:
    recordings: list[Recording] = []
    utterances: tuple[Utterance, ...] = ()
    targets: tuple[Utterance, ...] = ()
    with problems.collect():
        mix = options.channels == "mix"
        recordings, utterances = find_recordings(source, destination, mix, machine.cache)
    if options.targets is not None:
        with problems.collect():
            targets = read_targets(Path(options.targets).expanduser(), machine.cache)
        problems.raise_any()
    (system,) = protocol.added
    setup = resolve_one_system(protocol, system, utterances, targets, machine, problems)
    if system in setup.systems and setup.systems[system].broken:
        raise AnonymizerError(setup.systems[system].broken)

    journal = Journal(machine.cache, destination) if source.is_dir() else None
    seed = options.seed
    if seed is None and "seed" in protocol.settings.model_fields_set:
        seed = protocol.settings.seed
    elif seed is None:
        seed = journal.seed if journal else secret_seed()
    planner = SpeechPlanner(setup, machine.graph, draws_seed=seed)
    recipes = _recipes(planner, system, recordings, utterances, options)
    todo = [
        each
        for each in recordings
        if not (journal and journal.has(each.destination, recipes[each]))
    ]
    if len(todo) < len(recordings):
        machine.console.print(f"{len(recordings) - len(todo):,} files are done already.")

    wanted = {name for recording in todo for name in recording.channels}
    speech = shards([utterance for utterance in utterances if utterance.id in wanted])
    speech = planner.anonymized(system, speech, "trial")
    if failures := machine.execute([part.audio for part in speech if part.audio]):
        raise AnonymizerError(next(iter(failures.values())).message)
    clips = {clip.utterance.id: clip for part in speech for clip in part.clips("trial")}
    try:
        for recording in todo:
            outputs = {name: clips[name].audio for name in recording.channels}
            recording.write(outputs, options.keep_rate)
            if journal:
                journal.add(recording.destination, recipes[recording])
    finally:
        if journal:
            journal.save()
    return [recording.destination for recording in recordings]


def _recipes(
    planner: SpeechPlanner,
    system: str,
    recordings: Sequence[Recording],
    utterances: Sequence[Utterance],
    options: Options,
) -> dict[Recording, str]:
    """For each recording, a hash of all that its output depends on."""
    blank = replace(utterances[0], id="", speaker="", seconds=0, sha256="")
    (task,) = planner.anonymized(system, shards([blank]), "trial")  # never run: its key is enough
    by_id = {utterance.id: utterance for utterance in utterances}
    recipes = {}
    for recording in recordings:
        inputs = [by_id[name] for name in recording.channels]
        recipes[recording] = digest(task.key, inputs, options.keep_rate)
    return recipes
