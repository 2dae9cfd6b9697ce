"""Trial lists in the VoicePrivacy Challenge's form and in VoxCeleb's."""

import os
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from vpbench.data.audio import SUFFIXES
from vpbench.data.rows import read_list
from vpbench.data.score_columns import LABELS, Layout, header_layout
from vpbench.data.trials import MOST_TRIALS, Trials, with_both_kinds
from vpbench.data.utterance import Utterance
from vpbench.problems import Problems, SourceLocation, input_error

BITS = ("1", "0")
CHALLENGE = Layout(("enrol", "trial", "label"), 3, "`speaker utterance target` or `... nontarget`")
VOXCELEB = Layout(("label", "enrol", "trial"), 3, "`1 utterance utterance` or `0 ...`")


class Line(NamedTuple):
    """One trial as it is written. Its cells are empty if the line does not fit the layout."""

    model: str
    utterance: str
    label: str
    layout: Layout
    location: SourceLocation


def read_trials(enrol: Sequence[Utterance], trial: Sequence[Utterance], *files: Path) -> Trials:
    """Reads lists of trials, and checks each label against the utterances' speakers.

    The first line decides whether speakers or single utterances are enrolled. An utterance is named
    by its id, or by id and ending. A pair of utterances that is repeated counts each time, as it
    does in the field's scoring scripts.
    """
    lines = chain.from_iterable([_lines(file) for file in files])
    first = next(lines)
    rule = _rule(first, enrol)
    trials = Trials(tuple(enrol), tuple(trial), rule)
    models = {name: i for i, name in enumerate(trials.models)}
    speakers = trials.speakers
    utterances = {utterance.id: i for i, utterance in enumerate(trial)}
    line_of: dict[tuple[int, int], int | None] = {}
    listed, problems = [], Problems()
    for count, line in enumerate(chain([first], lines)):
        location = line.location
        if count == MOST_TRIALS:
            raise input_error(f"the list is above the limit of {MOST_TRIALS:,} trials", location)
        is_target = LABELS.get(line.label.lower())
        if is_target is None:
            problems.add(f"expected {line.layout.form}", location)
            continue
        model, name = line.model, _id(line.utterance, utterances)
        if rule == "pairs":
            model = _id(model, models)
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
            problems.add(
                f"this is marked {line.label}, but {name!r} is spoken by {speaker!r}", location
            )
        elif rule == "list" and pair in line_of:
            problems.add(f"this trial is already on line {line_of[pair]}", location)
        else:
            line_of[pair] = location.line
            listed.append(pair)
    problems.raise_any()
    return with_both_kinds(replace(trials, listed=tuple(sorted(listed))))


def _lines(file: Path) -> Iterator[Line]:
    """A header names the columns. With none, the first line shows where the label stands."""
    rows = read_list(file)
    first = next(rows, None)
    if first is None:
        raise input_error(f"{file} holds no trials")
    number, header = first
    try:
        layout = header_layout(header, "label")
    except ValueError as error:
        raise input_error(str(error), SourceLocation(str(file), number)) from None
    if layout and "enrol" in layout.columns:
        first = next(rows, None)
        if first is None:
            raise input_error(f"{file} holds no trials")
    elif header[0] in BITS and header[-1].lower() not in ("target", "nontarget"):
        layout = VOXCELEB
    else:
        layout = CHALLENGE
    order = [layout.columns.index(column) for column in ("enrol", "trial", "label")]
    for number, cells in chain([first], rows):
        fits = layout.shortest <= len(cells) <= len(layout.columns)
        model, utterance, label = [cells[i] for i in order] if fits else ("", "", "")
        yield Line(model, utterance, label, layout, SourceLocation(str(file), number))


def _rule(first: Line, enrol: Sequence[Utterance]) -> str:
    """Whether a list enrols speakers ("list") or single utterances ("pairs")."""
    if first.layout is VOXCELEB:
        return "pairs"
    if any(utterance.speaker == first.model for utterance in enrol):
        return "list"
    ids = {utterance.id for utterance in enrol}
    return "pairs" if _id(first.model, ids) in ids else "list"


def _id(written: str, known: Container[str]) -> str:
    """The id without an audio file's ending, unless it is known with it."""
    stem, suffix = os.path.splitext(written)
    return stem if written not in known and suffix.lower() in SUFFIXES else written
