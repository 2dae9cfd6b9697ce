"""Which enrolled speakers are compared with which trial utterances."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from vpbench.data.utterance import Utterance, genders
from vpbench.keys import Keyed
from vpbench.problems import input_error, join_names

RULES = ("same-gender", "all")
MOST_TRIALS = 20_000_000


@dataclass(frozen=True)
class Trials(Keyed):
    """`rule` is one of RULES, or says what `listed` holds.

    With "list" that is (enrolled speaker, trial utterance), and with "pairs" it is (enrolment
    utterance, trial utterance).
    """

    enrol: tuple[Utterance, ...]
    trial: tuple[Utterance, ...]
    rule: str
    listed: tuple[tuple[int, int], ...] = ()

    is_plain: ClassVar[bool] = True

    @property
    def models(self) -> dict[str, list[int]]:
        """What trials are compared with, by name: a speaker's places in `enrol`, or one place."""
        if self.rule == "pairs":
            return {utterance.id: [i] for i, utterance in enumerate(self.enrol)}
        places: dict[str, list[int]] = {speaker: [] for speaker in genders(self.enrol)}
        for i, utterance in enumerate(self.enrol):
            places[utterance.speaker].append(i)
        return places

    @property
    def speakers(self) -> list[str]:
        """The speaker of each model."""
        return [self.enrol[places[0]].speaker for places in self.models.values()]

    def pairs(self) -> NDArray[np.int64]:
        """A row for each trial: an index into `models`, and one into `trial`."""
        if self.listed:
            return np.array(self.listed, dtype=np.int64)
        enrolled = np.array([str(gender) for gender in genders(self.enrol).values()])
        tried = np.array([str(utterance.gender) for utterance in self.trial])
        return np.argwhere((enrolled[:, None] == tried) | (self.rule == "all"))

    def is_target(self) -> NDArray[np.bool_]:
        index = {speaker: i for i, speaker in enumerate(genders(self.enrol))}
        claimed = np.array([index[speaker] for speaker in self.speakers])
        true_speaker = np.array([index.get(utterance.speaker, -1) for utterance in self.trial])
        enrolled, tried = self.pairs().T
        return np.asarray(true_speaker[tried] == claimed[enrolled])

    def groups(self) -> dict[str, NDArray[np.bool_]]:
        """All trials, and those within each gender, as far as they have both kinds."""
        gender_of, is_target = genders(self.enrol + self.trial), self.is_target()
        sides = self.speakers, [utterance.speaker for utterance in self.trial]
        enrolled, tried = (
            np.array([gender_of[speaker] or "-" for speaker in side])[index]
            for side, index in zip(sides, self.pairs().T, strict=True)
        )
        masks = {"all": np.ones_like(is_target)} | {g: (enrolled == g) & (tried == g) for g in "fm"}
        return {g: m for g, m in masks.items() if is_target[m].any() and not is_target[m].all()}


def generate_trials(enrol: Sequence[Utterance], trial: Sequence[Utterance], rule: str) -> Trials:
    unknown = [speaker for speaker, gender in genders([*enrol, *trial]).items() if gender is None]
    if rule == "same-gender" and unknown:
        raise input_error(
            f"same-gender trials need every speaker's gender, and it is unknown for "
            f"{join_names(unknown, 5)}. Give it in the source, or write `trials: all`"
        )
    enrolled, tried = Counter(genders(enrol).values()), Counter(u.gender for u in trial)
    count = sum(enrolled[a] * tried[b] for a in enrolled for b in tried if rule == "all" or a == b)
    if count > MOST_TRIALS:
        raise input_error(
            f"{count:,} trials are above the limit of {MOST_TRIALS:,}; give a trial list"
        )
    return with_both_kinds(Trials(tuple(enrol), tuple(trial), rule))


def with_both_kinds(trials: Trials) -> Trials:
    is_target = trials.is_target()
    if not is_target.any():
        raise input_error(
            "there are no target trials: no speaker is compared with their own speech"
        )
    if is_target.all():
        raise input_error("there are no non-target trials: no speaker is compared with another")
    return trials
