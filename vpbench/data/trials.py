"""Which enrolled speakers are compared with which trial utterances."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from vpbench.data.utterance import Utterance, genders
from vpbench.keys import Keyed
from vpbench.problems import input_error, join_names

RULES = ("same-gender", "all")
#: The rule of a set that has only `trial` utterances, on which utility is measured.
NO_TRIALS = "none"
MOST_TRIALS = 20_000_000


@dataclass(frozen=True)
class Trials(Keyed):
    """The speaker verification trials of an evaluation set.

    A trial compares a model, which is an enrolled speaker or a single enrolment utterance, with a
    trial utterance. It is a target trial if both are of the same speaker.

    The name of this class and its fields are hashed into stored runs, so they must not change.

    Attributes:
        enrol: the enrolment utterances.
        trial: the trial utterances.
        rule: "all" compares every enrolled speaker with every trial utterance, and "same-gender"
            only within a gender. "list" takes the trials from `listed`. So does "pairs", whose
            models are single utterances.
        listed: for each trial, an index into `models` and one into `trial`.
    """

    enrol: tuple[Utterance, ...]
    trial: tuple[Utterance, ...]
    rule: str
    listed: tuple[tuple[int, int], ...] = ()

    is_plain: ClassVar[bool] = True

    @property
    def models(self) -> dict[str, list[int]]:
        """For each model's name, the indices of its utterances in `enrol`."""
        if self.rule == "pairs":
            return {utterance.id: [i] for i, utterance in enumerate(self.enrol)}
        indices: dict[str, list[int]] = {speaker: [] for speaker in genders(self.enrol)}
        for i, utterance in enumerate(self.enrol):
            indices[utterance.speaker].append(i)
        return indices

    @property
    def speakers(self) -> list[str]:
        """The speaker of each model."""
        return [self.enrol[indices[0]].speaker for indices in self.models.values()]

    @cached_property
    def count(self) -> int:
        """The number of trials."""
        return len(self.pairs())

    def pairs(self) -> NDArray[np.int64]:
        """A row for each trial: an index into `models`, and one into `trial`."""
        if self.listed or not self.enrol:
            return np.array(self.listed, dtype=np.int64).reshape(-1, 2)
        enrolled = np.array([str(gender) for gender in genders(self.enrol).values()])
        tried = np.array([str(utterance.gender) for utterance in self.trial])
        return np.argwhere((enrolled[:, None] == tried) | (self.rule == "all"))

    def is_target(self) -> NDArray[np.bool_]:
        """For each trial, whether both sides are the same speaker."""
        index = {speaker: i for i, speaker in enumerate(genders(self.enrol))}
        claimed = np.array([index[speaker] for speaker in self.speakers])
        true_speaker = np.array([index.get(utterance.speaker, -1) for utterance in self.trial])
        enrolled, tried = self.pairs().T
        return np.asarray(true_speaker[tried] == claimed[enrolled])

    def largest_gallery(self) -> int:
        """The most enrolled speakers that the utterance of every target trial is compared with."""
        tried = self.pairs()[:, 1]
        return int(np.bincount(tried)[tried[self.is_target()]].min())

    def groups(self) -> dict[str, NDArray[np.bool_]]:
        """Masks for the trials "all", "f" and "m", if they have targets and non-targets."""
        gender_of, is_target = genders(self.enrol + self.trial), self.is_target()
        model_index, trial_index = self.pairs().T
        enrolled = np.array([gender_of[speaker] or "-" for speaker in self.speakers])[model_index]
        tried = np.array([gender_of[u.speaker] or "-" for u in self.trial])[trial_index]
        masks = {"all": np.ones_like(is_target)}
        for gender in "fm":
            masks[gender] = (enrolled == gender) & (tried == gender)
        return {
            group: mask
            for group, mask in masks.items()
            if is_target[mask].any() and not is_target[mask].all()
        }


def generate_trials(enrol: Sequence[Utterance], trial: Sequence[Utterance], rule: str) -> Trials:
    """Returns the trials that follow from `rule`, which is one of RULES."""
    unknown = [speaker for speaker, gender in genders([*enrol, *trial]).items() if gender is None]
    if rule == "same-gender" and unknown:
        raise input_error(
            f"same-gender trials need every speaker's gender, and it is unknown for "
            f"{join_names(unknown, 5)}. Give it in the source, or write `trials: all`"
        )
    enrolled = Counter(genders(enrol).values())
    if rule == "all":
        count = enrolled.total() * len(trial)
    else:
        count = sum(enrolled[utterance.gender] for utterance in trial)
    if count > MOST_TRIALS:
        raise input_error(
            f"{count:,} trials are above the limit of {MOST_TRIALS:,}; give a trial list"
        )
    return with_both_kinds(Trials(tuple(enrol), tuple(trial), rule))


def with_both_kinds(trials: Trials) -> Trials:
    """Returns the trials, or raises InputError if they lack targets or non-targets."""
    is_target = trials.is_target()
    if not is_target.any():
        raise input_error(
            "there are no target trials: no speaker is compared with their own speech"
        )
    if is_target.all():
        raise input_error("there are no non-target trials: no speaker is compared with another")
    return trials
