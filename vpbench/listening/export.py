"""Makes a listening test from a protocol. It anonymizes only what the test plays."""

from collections.abc import Sequence
from pathlib import Path

from vpbench.data.audio import Audio
from vpbench.files import check_writable
from vpbench.listening.design import KEY_FILE, PAGE_FILE, choose_voices, shuffled_pairs
from vpbench.listening.page import write_test
from vpbench.pipeline.plan.speech_plan import SpeechPlanner
from vpbench.pipeline.resolve.machine import Machine
from vpbench.pipeline.resolve.setup import Setup
from vpbench.pipeline.tasks.speech import Speech, shards
from vpbench.problems import input_error, suggestion
from vpbench.protocol.schema import CONTROL

MOST_PAIRS = 400


def check_folder(folder: Path) -> None:
    """Refuses to replace a test, since answers to it may be on their way."""
    check_writable(folder, "--out")
    for name in (KEY_FILE, PAGE_FILE):
        if (folder / name).exists():
            raise input_error(f"{folder} already holds {name}; choose another --out")


def export_test(
    setup: Setup, machine: Machine, folder: Path, dataset: str | None, speakers: int
) -> Sequence[str]:
    """Writes the test into `folder`, unless a system fails. Returns the failures."""
    evals, settings, systems = setup.corpus.evals, setup.protocol.settings, list(setup.systems)
    dataset = dataset or next(iter(evals))
    if dataset not in evals:
        raise input_error(f"there is no evaluation set {dataset!r}.{suggestion(dataset, evals)}")
    if not systems:
        raise input_error("the protocol has no anonymizer to listen to")
    if speakers * (len(systems) + 2) > MOST_PAIRS:
        raise input_error(f"a test may have {MOST_PAIRS} pairs; lower --speakers, or use --only")
    if broken := [config.broken for config in setup.systems.values() if config.broken]:
        return broken
    voices = choose_voices(evals[dataset].trial, speakers, settings.seed)
    pairs = shuffled_pairs(voices, systems, settings.seed)

    # The same tasks as in a run, so listeners hear what was attacked, and the cache serves both.
    planner, trial = SpeechPlanner(setup, machine.graph), shards(evals[dataset].trial)
    parts: dict[tuple[str, str], Speech] = {}
    for system in ("", *systems):
        for part in planner.anonymized(system or CONTROL, trial, "trial"):
            parts |= {(system, utterance.id): part for utterance in part.shard.utterances}
    outputs = [parts[pair.system, pair.utterance].audio for pair in pairs]
    goals = list(dict.fromkeys(filter(None, outputs)))
    missing = machine.announce(f"Anonymizing for {settings.name}", goals)
    folder.mkdir(parents=True, exist_ok=True)
    if failures := machine.execute(goals, folder.absolute() / "log.txt", missing, {}):
        return list(dict.fromkeys(failure.message for failure in failures.values()))

    def audio_of(system: str, name: str) -> Audio:
        clips = parts[system, name].clips("trial")
        return next(clip.audio for clip in clips if clip.utterance.id == name)

    write_test(folder, settings.name, systems, pairs, audio_of)
    return []
