"""Trial lists in the VoicePrivacy Challenge's form and in VoxCeleb's."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from vpbench.data.audio import SUFFIXES
from vpbench.data.rows import read_list
from vpbench.data.trials import MOST_TRIALS, Trials, with_both_kinds
from vpbench.data.utterance import Utterance
from vpbench.problems import Problems, SourceLocation, input_error

LABELS = {"target": True, "nontarget": False}
BITS = {"1": True, "0": False}
FORMS = {
    "list": "`speaker utterance target` or `... nontarget`",
    "pairs": "`1 utterance utterance` or `0 ...`",
}


def read_trials(enrol: Sequence[Utterance], trial: Sequence[Utterance], *files: Path) -> Trials:
    """Reads lists of trials, and checks each label against the utterances' speakers.

    The first line decides the form. VoxCeleb's names utterances by id, or by id and ending. A pair
    that it repeats counts each time, as it does in the field's scoring scripts.
    """
    for file in files:
        if next(_fields(file), None) is None:
            raise input_error(f"{file} holds no trials")
    first = next(_fields(files[0]))[0]
    rule = "pairs" if first[0] in BITS and first[-1].lower() not in LABELS else "list"
    trials = Trials(tuple(enrol), tuple(trial), rule)
    models = {name: i for i, name in enumerate(trials.models)}
    speakers = trials.speakers
    utterances = {utterance.id: i for i, utterance in enumerate(trial)}
    line_of: dict[tuple[int, int], int | None] = {}
    listed, problems = [], Problems()
    for count, (fields, location) in enumerate(chain.from_iterable(map(_fields, files))):
        if count == MOST_TRIALS:
            raise input_error(f"the list is above the limit of {MOST_TRIALS:,} trials", location)
        label = fields[0 if rule == "pairs" else -1]
        is_target = (BITS if rule == "pairs" else LABELS).get(label.lower())
        if len(fields) != 3 or is_target is None:
            problems.add(f"expected {FORMS[rule]}", location)
            continue
        model, name = fields[:2]
        if rule == "pairs":
            model, name = _id(fields[1], models), _id(fields[2], utterances)
        if model not in models:
            if rule == "pairs":
                problems.add(f"{model!r} is not among the enrolment utterances", location)
            else:
                problems.add(f"speaker {model!r} has no enrolment utterance", location)
            continue
        if name not in utterances:
            problems.add(f"{name!r} is not among the trial utterances", location)
            continue
        pair = (models[model], utterances[name])
        speaker = trial[utterances[name]].speaker
        if is_target != (speaker == speakers[models[model]]):
            problems.add(f"this is marked {label}, but {name!r} is spoken by {speaker!r}", location)
        elif rule == "list" and pair in line_of:
            problems.add(f"this trial is already on line {line_of[pair]}", location)
        else:
            line_of[pair] = location.line
            listed.append(pair)
    problems.raise_any()
    return with_both_kinds(replace(trials, listed=tuple(sorted(listed))))


def _fields(file: Path) -> Iterator[tuple[list[str], SourceLocation]]:
    name = str(file)
    for number, fields in read_list(file):
        yield fields, SourceLocation(name, number)


def _id(written: str, known: dict[str, int]) -> str:
    """The id without an audio file's ending, unless it is known with it."""
    stem, suffix = os.path.splitext(written)
    return stem if written not in known and suffix.lower() in SUFFIXES else written
