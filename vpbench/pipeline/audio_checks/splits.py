"""Judges a system's outputs split by split: enrolment, trial and training speech."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from vpbench.pipeline.audio_checks.comparison import (
    CHANCE_COHERENCE,
    PADDED,
    SAME_TIMING,
    Comparison,
)
from vpbench.pipeline.audio_checks.swaps import Sources, count_repeated, count_swapped
from vpbench.plugins.inputs import Clip

EXPOSED, SILENT, UNRELATED = "exposed", "silent", "unrelated"
FEWEST_CLIPS, FEWEST_SPEAKERS = 8, 6


@dataclass(frozen=True)
class Checked:
    """An output as attackers hear it, and how it compares with its source.

    Attributes:
        silent: whether it is, and its source is not.
        trimmed: whether sounds were taken out of it or turned down for the attackers.
    """

    clip: Clip
    comparison: Comparison
    silent: bool
    trimmed: bool


Splits = Mapping[str, Sequence[Checked]]


@dataclass(frozen=True)
class Habits:
    """What a system does to a quarter or more of some split. Its other outputs are held to that.

    Attributes:
        keeps_timing: the outputs have the rhythm of their sources.
        alters_waveform: they are far from being copies.
        replaces_waveform: some part of their speech has nothing of the source's waveform.
    """

    keeps_timing: bool
    alters_waveform: bool
    replaces_waveform: bool

    @classmethod
    def of(cls, splits: Splits) -> "Habits":
        keeps = alters = replaces = False
        for split in splits.values():
            sound = _sound(split)
            quarter = max(2, len(split) / 4)
            keeps |= sum(each.even > SAME_TIMING for each in sound) >= quarter
            alters |= sum(each.coherence[1] < 0.88 for each in sound) >= quarter
            replaces |= sum(each.coherence[0] < CHANCE_COHERENCE for each in sound) >= quarter
        return cls(keeps, alters, replaces)


def finding(output: Checked, habits: Habits) -> str:
    """Returns what is wrong with an output in a word or two, or an empty string."""
    comparison = output.comparison
    if comparison.copy:
        return EXPOSED
    if output.silent:
        return SILENT
    if comparison.fault:
        return comparison.fault
    if habits.alters_waveform and comparison.coherence[1] >= 0.995:
        return EXPOSED
    if habits.replaces_waveform and comparison.coherence[2] > 0.8:
        return EXPOSED
    return UNRELATED if comparison.is_unrelated else ""


def counts(split: Sequence[Checked], habits: Habits, sources: Sources) -> dict[str, int]:
    """Returns the fields of a `SplitMetadata`."""
    findings = [finding(output, habits) for output in split]
    suspects, strangers = [], []
    for output, found in zip(split, findings, strict=True):
        if found in ("", UNRELATED) and output.comparison.has_other_timing:
            suspects.append((output.clip, output.comparison))
        if found == UNRELATED:
            strangers.append(output.clip)
    repeated = count_repeated(strangers)
    swapped = 0 if repeated else count_swapped(suspects, sources)
    unrelated = max(0, len(strangers) - swapped - repeated)
    lost = repeated + sum(found not in ("", EXPOSED, PADDED, UNRELATED) for found in findings)
    if habits.keeps_timing:
        lost, unrelated = lost + unrelated, 0
    return {
        "utterances": len(split),
        "exposed": findings.count(EXPOSED),
        "lost": lost,
        "swapped": swapped,
        "padded": findings.count(PADDED),
        "unrelated": unrelated,
        "trimmed": sum(output.trimmed for output in split),
    }


def unlike_splits(splits: Splits) -> list[tuple[str, str]]:
    """Returns each pair of splits to which the system plainly did different things."""
    return [(a, b) for a, b in combinations(splits, 2) if _differ(splits[a], splits[b])]


def _differ(first: Sequence[Checked], second: Sequence[Checked]) -> bool:
    """Splits have other speakers and rooms, so only a wide gap between nearly all clips counts."""
    ours, theirs = _sound(first), _sound(second)
    if min(len(ours), len(theirs)) < FEWEST_CLIPS:
        return False
    if _apart([c.coherence[1] for c in ours], [c.coherence[1] for c in theirs], 0.2):
        return True
    if _apart([c.warped for c in ours], [c.warped for c in theirs], 0.2):
        return True
    lengths = [c.length for c in ours], [c.length for c in theirs]
    # A system that gives speech a pace of its own changes slow and fast speakers differently.
    is_even = all(np.ptp(np.quantile(each, [0.1, 0.9])) < 0.02 for each in lengths)
    if is_even and _apart(*lengths, 0.04):
        return True
    if min(_speakers(first), _speakers(second)) < FEWEST_SPEAKERS:
        return False
    # A filter makes the same change to any split, and a converter gives any the same spectrum.
    for band in range(len(ours[0].spectrum)):
        after, change = [], []
        for side in (ours, theirs):
            after.append([c.spectrum[band] for c in side])
            change.append([c.spectrum[band] - c.source_spectrum[band] for c in side])
        if _apart(after[0], after[1], 6) and _apart(change[0], change[1], 6):
            return True
    return False


def _apart(first: Sequence[float], second: Sequence[float], gap: float) -> bool:
    """Whether the medians are `gap` apart, and at most a tenth of each set overlaps the other."""
    lower, upper = sorted(np.quantile(each, [0.5, 0.1, 0.9]).tolist() for each in (first, second))
    return bool(upper[0] - lower[0] > gap and upper[1] > lower[2])


def _sound(split: Sequence[Checked]) -> list[Comparison]:
    """The comparisons that were measured, and found no fault."""
    comparisons = [output.comparison for output in split if not output.silent]
    return [each for each in comparisons if each.measured and not each.fault]


def _speakers(split: Sequence[Checked]) -> int:
    return len({output.clip.utterance.speaker for output in split})
