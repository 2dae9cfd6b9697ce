"""`vpbench plugin check`: runs a plugin as a protocol would, on the demo's speech and on odd audio.

It runs twice, in other processes and among other utterances. An output that differs is not a
function of its utterance, and would spoil the cache and every comparison.
"""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from vpbench.csvfile import write_csv
from vpbench.data.audio import SAMPLE_RATE, read_audio, write_audio
from vpbench.engine.task import Task
from vpbench.files import read_json
from vpbench.pipeline.plan.speech_plan import SpeechPlanner
from vpbench.pipeline.plan.system_plan import plan_system
from vpbench.pipeline.resolve.machine import Machine
from vpbench.pipeline.resolve.protocol import resolve_protocol
from vpbench.pipeline.tasks.attack import VALUES, Embed, Fuse, Score
from vpbench.pipeline.tasks.attribute import Predict
from vpbench.pipeline.tasks.audio import Anonymize, Purify
from vpbench.pipeline.tasks.inspection import import_options
from vpbench.pipeline.tasks.speech import RECORDS
from vpbench.pipeline.tasks.utility import ARRAYS, Measure
from vpbench.plugins.options import REQUIRED, leaves
from vpbench.problems import Problems, SourceLocation, join_names
from vpbench.protocol.document import BUNDLED, Document
from vpbench.protocol.loading import parse_protocol
from vpbench.protocol.schema import as_list
from vpbench.testing.lookup import find_plugin

DEMO = BUNDLED / "demo"
TOLERANCE = 1e-3  # of an output's size, for the rounding that another batch brings
PLUGIN = "plugin"

#: By stage and utterance: what came of it each time that it passed there.
Outputs = dict[str, dict[str, list[Any]]]


def check_plugin(
    use: str, *, kind: str | None = None, set: str | Sequence[str] = (), device: str = "auto"
) -> list[str]:
    """Tests a plugin on speech, silence and noise, as `vpbench plugin check` does.

    In a test, write `assert vpbench.check_plugin("my.py:Mine") == []`.

    Args:
        use: the plugin, as `use:` takes it.
        kind: for a function: "anonymizer" (the default), "encoder", "purifier" or "utility".
        set: its options, each as KEY=VALUE.
        device: "auto", "cpu", "cuda" or "cuda:N".

    Returns:
        The ways in which it breaks its contract, in words.

    Raises:
        InputError: if it cannot be set up.
    """
    address = find_plugin(use, kind)
    options = Document({"use": use})
    known = import_options(address, address.source())
    for key, value in (("encoder", "stem"), ("label", "gender"), ("attackers", ["lazy", "semi"])):
        if key in known and known[key].default is REQUIRED:
            options.values[key] = value
    problems = Problems()
    options.apply(as_list(set), problems)
    problems.raise_any()
    with tempfile.TemporaryDirectory() as name:
        runs = []
        for folder, skipped in ((Path(name, "first"), 0), (Path(name, "second"), 1)):
            protocol = {"data": _data(folder, skipped), **_around(address.kind, options.values)}
            failures, outputs = _run(Document(protocol, {(): SourceLocation(use)}), folder, device)
            if failures:
                return failures
            runs.append(outputs)
    return list(_differences(*runs))


def _around(kind: str, entry: dict[str, Any]) -> dict[str, Any]:
    """The least protocol that puts a plugin of that kind to work."""
    lazy, semi = ({"use": f"{name}-informed", "encoder": "stem"} for name in ("lazy", "semi"))
    members = {"lazy": lazy, "semi": semi} if "attackers" in entry else {}
    sections: dict[str, dict[str, Any]] = {
        "anonymizer": {"anonymizers": {PLUGIN: entry}, "utility": {"snr": {"use": "snr"}}},
        "encoder": {"encoders": {PLUGIN: entry}, "attackers": {"lazy": lazy | {"encoder": PLUGIN}}},
        "attacker": {"attackers": members | {PLUGIN: entry}},
        "attribute attacker": {"attributes": {PLUGIN: entry | {"datasets": ["speech"]}}},
        "purifier": {"attackers": {"lazy": lazy | {"purify": [entry]}}},
        "utility metric": {"utility": {PLUGIN: entry}},
    }
    blend = {"blend": {"use": "vpbench.testing.blend:Blend"}}
    protocol = {"anonymizers": blend, "encoders": {}} | sections[kind]
    if "stem" in leaves(protocol, str):  # only where it is named, since it downloads Whisper
        protocol["encoders"]["stem"] = {"use": "whisper-stats"}
    return protocol


def _data(folder: Path, skipped: int) -> dict[str, Any]:
    """Without each speaker's first `skipped` trial utterances, so that the rest have moved."""
    speech, rng = read_audio(DEMO / "eval-f00" / "00.ogg"), np.random.default_rng(0)
    odd = {
        "a tenth of a second": speech[SAMPLE_RATE:][: SAMPLE_RATE // 10],
        "silence": np.zeros(SAMPLE_RATE, np.float32),
        "white noise": rng.normal(0, 0.1, SAMPLE_RATE).astype(np.float32),
    }
    folder.mkdir()
    for name, audio in odd.items():
        write_audio(folder / f"{name}.wav", audio)
    rows = [(f"{name}.wav", "eval-f00", "f", "one two") for name in odd]
    write_csv(folder / "odd.csv", ("path", "speaker", "gender", "text"), rows)

    def split(name: str) -> dict[str, Any]:
        return {"manifest": str(DEMO / "manifest.csv"), "split": name}

    enrol, trial = split("enrol") | {"first": 1}, split("trial") | {"skip": skipped}
    sets = {
        "speech": {"enrol": enrol, "trial": trial | {"first": 2 - skipped}},
        "odd": {"enrol": enrol, "trial": {"manifest": str(folder / "odd.csv")}},
    }
    return {"train": split("train"), "targets": split("target"), "eval": sets}


def _run(document: Document, folder: Path, device: str) -> tuple[list[str], Outputs]:
    problems, outputs = Problems(), Outputs()
    with Machine(folder / "cache", device, 1, True, problems) as machine:
        setup = resolve_protocol(parse_protocol(document, problems), (), machine, problems)
        ((system, config),) = setup.systems.items()
        if config.broken:
            return [config.broken], {}
        goals = plan_system(SpeechPlanner(setup, machine.graph), system).goals
        if failures := machine.execute(goals):
            return list(dict.fromkeys(failure.message for failure in failures.values())), {}
    graph = machine.graph
    for key in graph.upstream(goals):
        for what, name, value in _outputs(graph.tasks[key], graph.store.folder(key)):
            outputs.setdefault(what, {}).setdefault(name, []).append(value)
    return [], outputs


def _outputs(task: Task, folder: Path) -> Iterator[tuple[str, str, Any]]:
    if isinstance(task, Score | Fuse):
        enrolled, side = list(task.trials.models), task.resources.label
        for (i, j), score in zip(task.trials.pairs(), np.load(folder / VALUES), strict=True):
            yield (
                f"the scores from {side}",
                f"{task.trials.trial[j].id} against {enrolled[i]}",
                score,
            )
    if not isinstance(task, Anonymize | Purify | Embed | Measure | Predict):
        return
    parts = task.speech if isinstance(task, Embed) else [task.speech]
    clips = [clip for part in parts for clip in part.clips("any")]
    values: Any
    if isinstance(task, Embed):
        values = np.load(folder / VALUES)
    elif isinstance(task, Predict):
        values = read_json(folder / RECORDS)
    elif isinstance(task, Measure):
        arrays = load_file(folder / ARRAYS) if (folder / ARRAYS).exists() else {}
        records = read_json(folder / RECORDS)
        values = [
            r | {name: rows[i] for name, rows in arrays.items()} for i, r in enumerate(records)
        ]
    else:
        values = [read_audio(folder / f"{i}.flac") for i in range(len(clips))]
    for clip, value in zip(clips, values, strict=True):
        yield f"the results of {task.resources.label}", clip.utterance.id, value


def _differences(first: Outputs, second: Outputs) -> Iterator[str]:
    """Of the first stage that has any, since all later ones inherit them."""
    for what, values in second.items():
        if odd := [name for name in values if not all(map(_same, first[what][name], values[name]))]:
            yield (
                f"it is not deterministic: {what} differ between two runs, "
                f"for {join_names(odd, 3)}. "
                "Draw from clip.rng or training.seed, keep no state between utterances, and let "
                "none depend on its batch"
            )
            return


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_same(first[k], second[k]) for k in first)
    if isinstance(first, str | dict) or isinstance(second, str | dict):
        return bool(first == second)
    if np.shape(first) != np.shape(second):
        return False
    return bool(np.abs(np.subtract(first, second)).max() <= TOLERANCE * np.abs(first).max() + 1e-4)
