"""Trial lists in the challenge's form and in VoxCeleb's."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from vpbench.data import text
from vpbench.data.audio import SUFFIXES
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
    """The first line decides the form. VoxCeleb's names utterances by id, or by id and ending.

    A pair that such a list repeats counts each time, as it does in the field's scoring scripts.
    """
    if empty := [file for file in files if not next(_fields(file), None)]:
        raise input_error(f"{empty[0]} holds no trials")
    first = next(_fields(files[0]))[0]
    rule = "pairs" if first[0] in BITS and first[-1].lower() not in LABELS else "list"
    trials = Trials(tuple(enrol), tuple(trial), rule)
    models, speakers = {name: i for i, name in enumerate(trials.models)}, trials.speakers
    utterances = {utterance.id: i for i, utterance in enumerate(trial)}
    seen: dict[tuple[int, int], int | None] = {}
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
        if model not in models and rule == "pairs":
            problems.add(f"{model!r} is not among the enrolment utterances", location)
        elif model not in models:
            problems.add(f"speaker {model!r} has no enrolment utterance", location)
        elif name not in utterances:
            problems.add(f"{name!r} is not among the trial utterances", location)
        elif ((true := trial[utterances[name]].speaker) == speakers[models[model]]) != is_target:
            problems.add(f"this is marked {label}, but {name!r} is spoken by {true!r}", location)
        elif (pair := (models[model], utterances[name])) in seen and rule == "list":
            problems.add(f"this trial is already on line {seen[pair]}", location)
        else:
            seen[pair] = location.line
            listed.append(pair)
    problems.raise_any()
    return with_both_kinds(replace(trials, listed=tuple(sorted(listed))))


def _fields(file: Path) -> Iterator[tuple[list[str], SourceLocation]]:
    split = None
    for line, location in text.read_lines(file):
        split = split or text.splitter(line)
        if fields := split(line):
            yield fields, location


def _id(written: str, known: dict[str, int]) -> str:
    stem, suffix = os.path.splitext(written)
    return stem if written not in known and suffix.lower() in SUFFIXES else written
