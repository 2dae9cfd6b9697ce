"""Trials in which the attacker has several utterances of the unknown speaker."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import ClassVar

from vpbench.data.trials import Trials
from vpbench.data.utterance import Utterance
from vpbench.keys import Keyed, seed_of
from vpbench.problems import input_error


@dataclass(frozen=True)
class PooledTrials(Keyed):
    """Trials whose trial side is groups of one speaker's utterances.

    Attributes:
        groups: the positions of each group's utterances among the original trial utterances.
        trials: the comparisons, in which one utterance stands for each group.
    """

    groups: tuple[tuple[int, ...], ...]
    trials: Trials

    is_plain: ClassVar[bool] = True

    @property
    def name(self) -> str:
        """The `group` of its rows in results.csv."""
        return f"pool-{len(self.groups[0])}"


def pool_trials(trials: Trials, size: int) -> PooledTrials:
    """Splits each speaker's trial utterances into groups of `size`, leaving out the remainder.

    No utterance is in two groups. The groups depend on the ids alone, so all runs share them.
    """
    by_speaker = defaultdict(list)
    for position, utterance in enumerate(trials.trial):
        by_speaker[utterance.speaker].append(position)
    groups = []
    for positions in by_speaker.values():
        shuffled = sorted(positions, key=lambda i: seed_of("pool", trials.trial[i].id))
        for start in range(0, len(shuffled) - size + 1, size):
            groups.append(tuple(sorted(shuffled[start : start + size])))
    stand_ins = tuple(_stand_in([trials.trial[i] for i in group]) for group in groups)
    pooled = replace(trials, trial=stand_ins, listed=_listed_pairs(trials, groups))
    has_pairs = groups and (pooled.listed or not trials.listed)
    if not has_pairs or "all" not in pooled.groups():
        most = max(map(len, by_speaker.values()))
        raise input_error(
            f"a pool of {size} needs an enrolled speaker with that many trial utterances, and "
            f"another speaker to compare; the most that a speaker has is {most}"
        )
    return PooledTrials(tuple(groups), pooled)


def _stand_in(utterances: list[Utterance]) -> Utterance:
    first = utterances[0]
    name = "+".join(utterance.id for utterance in utterances)
    return Utterance(name, first.speaker, first.path, first.gender)


def _listed_pairs(trials: Trials, groups: list[tuple[int, ...]]) -> tuple[tuple[int, int], ...]:
    """A group meets each model that the list pairs with one of its utterances.

    A single enrolment utterance does not meet a group that holds the same recording.
    """
    group_of = {position: number for number, group in enumerate(groups) for position in group}
    pairs = {(model, group_of[i]) for model, i in trials.listed if i in group_of}
    kept = []
    for model, number in sorted(pairs):
        recordings = [trials.trial[i].sha256 for i in groups[number]]
        if trials.rule != "pairs" or trials.enrol[model].sha256 not in recordings:
            kept.append((model, number))
    return tuple(kept)
