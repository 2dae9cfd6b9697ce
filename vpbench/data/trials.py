"""Which enrolled speakers are compared with which trial utterances."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vpbench.data.text import read_lines
from vpbench.data.utterance import Utterance, genders
from vpbench.keys import Keyed
from vpbench.problems import Problems, refuse, some

RULES = ("same-gender", "all")
MOST_TRIALS = 20_000_000


@dataclass(frozen=True)
class Trials(Keyed):
    """`rule` is one of RULES, or "list" for the (enrolled speaker, trial utterance) in `listed`."""

    enrol: tuple[Utterance, ...]
    trial: tuple[Utterance, ...]
    rule: str
    listed: tuple[tuple[int, int], ...] = ()

    @property
    def speakers(self) -> list[str]:
        """The enrolled speakers."""
        return list(genders(self.enrol))

    def pairs(self) -> NDArray[np.int64]:
        """A row for each trial: an index into `speakers`, and one into `trial`."""
        if self.rule == "list":
            return np.array(self.listed, dtype=np.int64)
        enrolled = np.array([str(gender) for gender in genders(self.enrol).values()])
        tried = np.array([str(utterance.gender) for utterance in self.trial])
        return np.argwhere((enrolled[:, None] == tried) | (self.rule == "all"))

    def is_target(self) -> NDArray[np.bool_]:
        index = {speaker: i for i, speaker in enumerate(self.speakers)}
        true_speaker = np.array([index.get(utterance.speaker, -1) for utterance in self.trial])
        enrolled, tried = self.pairs().T
        return np.asarray(true_speaker[tried] == enrolled)


def generate_trials(enrol: Sequence[Utterance], trial: Sequence[Utterance], rule: str) -> Trials:
    unknown = [speaker for speaker, gender in genders([*enrol, *trial]).items() if gender is None]
    if rule == "same-gender" and unknown:
        raise refuse(
            f"same-gender trials need every speaker's gender, and it is unknown for "
            f"{some(unknown, 5)}. Give it in the source, or write `trials: all`"
        )
    enrolled, tried = Counter(genders(enrol).values()), Counter(u.gender for u in trial)
    count = sum(enrolled[a] * tried[b] for a in enrolled for b in tried if rule == "all" or a == b)
    if count > MOST_TRIALS:
        raise refuse(f"{count:,} trials are above the limit of {MOST_TRIALS:,}; give a trial list")
    return _with_both_kinds(Trials(tuple(enrol), tuple(trial), rule))


def read_trials(enrol: Sequence[Utterance], trial: Sequence[Utterance], file: Path) -> Trials:
    """The challenge's form: `speaker utterance target|nontarget` on each line."""
    speakers = {speaker: i for i, speaker in enumerate(genders(enrol))}
    utterances = {utterance.id: i for i, utterance in enumerate(trial)}
    lines: dict[tuple[int, int], int | None] = {}
    problems = Problems()
    for line, place in read_lines(file):
        fields = line.split()
        if len(fields) > 3 and "\t" in line:  # ids with spaces
            fields = [field.strip() for field in line.split("\t")]
        if len(fields) != 3 or fields[2].lower() not in ("target", "nontarget"):
            problems.add("expected `speaker utterance target` or `... nontarget`", place)
            continue
        speaker, name, label = fields
        if speaker not in speakers:
            problems.add(f"speaker {speaker!r} has no enrolment utterance", place)
        elif name not in utterances:
            problems.add(f"{name!r} is not among the trial utterances", place)
        elif ((true := trial[utterances[name]].speaker) == speaker) != (label.lower() == "target"):
            problems.add(f"this is marked {label}, but {name!r} is spoken by {true!r}", place)
        elif (pair := (speakers[speaker], utterances[name])) in lines:
            problems.add(f"this trial is already on line {lines[pair]}", place)
        elif len(lines) == MOST_TRIALS:
            raise refuse(f"the list is above the limit of {MOST_TRIALS:,} trials", place)
        else:
            lines[pair] = place.line
    problems.raise_any()
    if not lines:
        raise refuse(f"{file} holds no trials")
    return _with_both_kinds(Trials(tuple(enrol), tuple(trial), "list", tuple(sorted(lines))))


def _with_both_kinds(trials: Trials) -> Trials:
    is_target = trials.is_target()
    if not is_target.any():
        raise refuse("there are no target trials: no speaker is compared with their own speech")
    if is_target.all():
        raise refuse("there are no non-target trials: no speaker is compared with another")
    return trials
