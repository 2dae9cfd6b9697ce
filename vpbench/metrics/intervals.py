"""Results with 95% bootstrap intervals.

The bootstrap resamples speakers, not trials, since one speaker's trials depend on each other.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from vpbench.data.trials import Trials
from vpbench.data.utterance import Utterance, genders
from vpbench.metrics.privacy.eer import Reals, Thresholds

RESAMPLES = 1000
#: A group with fewer speakers gets no interval.
FEWEST_SPEAKERS = 3

#: Which trials or utterances belong to each group, by its name.
Masks = Mapping[str, NDArray[np.bool_]]


@dataclass(frozen=True)
class Estimate:
    """A metric's value on one group of speakers, with its 95% interval.

    Attributes:
        group: "all", "f", "m", or "mean" for the mean of the two genders.
        value: as measured.
        low: the interval's lower end, or None where there are too few speakers for one.
        high: its upper end, likewise.
        n: how many trials or utterances it rests on.
        resamples: the value in each resample, so that two results can be compared in pairs.
    """

    group: str
    value: float
    low: float | None
    high: float | None
    n: int
    resamples: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Resampled:
    """A metric on one group of `n` trials or utterances, under each row of `speaker_counts`."""

    values: Reals
    n: int
    speakers: int


def interval(resamples: Reals) -> tuple[float, float]:
    """Returns the ends of the middle 95% of the values, leaving out NaN."""
    low, high = np.nanpercentile(resamples, [2.5, 97.5]).tolist()
    return low, high


def speaker_counts(gender_of: Mapping[str, str | None]) -> Reals:
    """Returns how often each speaker counts: a row of ones, then a row for each resample.

    Speakers are drawn within their gender. The resamples depend on nothing else, so all systems
    and attackers share them.
    """
    rng = np.random.default_rng(0)
    labels = np.array([str(gender) for gender in gender_of.values()])
    counts = np.ones((1 + RESAMPLES, len(labels)))
    for label in np.unique(labels):
        size = int((labels == label).sum())
        counts[1:, labels == label] = rng.multinomial(size, np.full(size, 1 / size), RESAMPLES)
    return counts


def eer_estimates(
    trials: Trials, runs: Sequence[Reals], masks: Masks | None = None
) -> list[Estimate]:
    """Returns the equal error rate (EER) in percent, for each group of trials.

    Args:
        trials: the comparisons that were scored.
        runs: for each of the attacker's seeds, a score for every trial. Their EERs are averaged.
        masks: the groups of trials, if not all and each gender's.
    """
    gender_of = genders(trials.enrol + trials.trial)
    index = {speaker: i for i, speaker in enumerate(gender_of)}
    pairs, is_target = trials.pairs(), trials.is_target()
    enrol_speakers = np.array([index[speaker] for speaker in trials.speakers])[pairs[:, 0]]
    trial_speakers = np.array([index[utterance.speaker] for utterance in trials.trial])[pairs[:, 1]]
    counts = speaker_counts(gender_of)

    groups = {}
    for group, mask in (trials.groups() if masks is None else masks).items():
        enrol, trial, target = enrol_speakers[mask], trial_speakers[mask], is_target[mask]
        by_seed = [Thresholds(scores[mask], target) for scores in runs]
        eers = []
        for drawn in counts:
            # A non-target trial counts once for each drawn pair of its two speakers.
            weights = np.where(target, drawn[enrol], drawn[enrol] * drawn[trial])
            eers.append([thresholds.eer(weights) for thresholds in by_seed])
        values = 100 * np.array(eers).mean(axis=1)
        groups[group] = Resampled(values, int(mask.sum()), len(set(enrol[target])))
    return estimates(groups)


def ratio_estimates(
    utterances: Sequence[Utterance], shares: Reals, more_groups: Masks | None = None
) -> list[Estimate]:
    """Returns sum(count) / sum(total), as for a word error rate, for each group of speakers.

    Args:
        utterances: those that were measured.
        shares: a row (count, total) for each utterance, with NaN where it has no value.
        more_groups: of the utterances, beyond all and each gender's.
    """
    gender_of = genders(utterances)
    index = {speaker: i for i, speaker in enumerate(gender_of)}
    speakers = np.array([index[utterance.speaker] for utterance in utterances])
    counts = speaker_counts(gender_of)
    measured = ~np.isnan(shares[:, 0])
    groups = {}
    for group, members in (gender_masks(utterances) | dict(more_groups or {})).items():
        mask = measured & members
        count = counts @ np.bincount(speakers[mask], shares[mask, 0], len(index))
        total = counts @ np.bincount(speakers[mask], shares[mask, 1], len(index))
        if total[0]:
            values = count / np.where(total == 0, np.nan, total)
            groups[group] = Resampled(values, int(mask.sum()), len(set(speakers[mask])))
    return estimates(groups)


def gender_masks(utterances: Sequence[Utterance]) -> dict[str, NDArray[np.bool_]]:
    """Returns the groups "all", "f" and "m" of some utterances."""
    masks = {}
    for group in ("all", "f", "m"):
        masks[group] = np.array([group in ("all", utterance.gender) for utterance in utterances])
    return masks


def estimates(groups: dict[str, Resampled]) -> list[Estimate]:
    """Returns an estimate for each group, and for the mean of the genders if both are there."""
    if "f" in groups and "m" in groups:
        female, male = groups["f"], groups["m"]
        groups["mean"] = Resampled(
            values=(female.values + male.values) / 2,
            n=female.n + male.n,
            speakers=min(female.speakers, male.speakers),
        )
    found = []
    for group, resampled in groups.items():
        estimate = Estimate(group, float(resampled.values[0]), None, None, resampled.n)
        if resampled.speakers >= FEWEST_SPEAKERS:
            resamples = resampled.values[1:]
            low, high = interval(resamples)
            estimate = replace(estimate, low=low, high=high, resamples=resamples.round(5).tolist())
        found.append(estimate)
    return found
