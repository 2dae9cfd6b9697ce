"""Figures with 95% intervals that resample speakers, since a speaker's trials are dependent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from vpbench.data.trials import Trials
from vpbench.data.utterance import Utterance, genders
from vpbench.metrics.privacy.eer import Reals, Thresholds

RESAMPLES = 1000


@dataclass(frozen=True)
class Estimate:
    """`group` is all, f, m or mean. A bound is None where too few speakers give no interval.

    `resamples` has the value in each resample, so that two figures can be compared in pairs.
    """

    group: str
    value: float
    low: float | None
    high: float | None
    n: int
    resamples: list[float] = field(default_factory=list)


def interval(resamples: Reals) -> tuple[float, float]:
    low, high = np.nanpercentile(resamples, [2.5, 97.5]).tolist()
    return low, high


def speaker_counts(gender_of: Mapping[str, str | None]) -> Reals:
    """How often each speaker is drawn: a row of ones, then one for each resample.

    Speakers are drawn within their gender. The draws depend on nothing else, so all systems and
    attackers share them.
    """
    rng = np.random.default_rng(0)
    labels = np.array([str(gender) for gender in gender_of.values()])
    counts = np.ones((1 + RESAMPLES, len(labels)))
    for label in np.unique(labels):
        size = int((labels == label).sum())
        counts[1:, labels == label] = rng.multinomial(size, np.full(size, 1 / size), RESAMPLES)
    return counts


def eer_estimates(trials: Trials, runs: Sequence[Reals]) -> list[Estimate]:
    """In percent: the mean EER of the `runs`, each of which has a score for every trial."""
    gender_of = genders(trials.enrol + trials.trial)
    index = {speaker: i for i, speaker in enumerate(gender_of)}
    pairs, is_target = trials.pairs(), trials.is_target()
    enrolled = np.array([index[speaker] for speaker in trials.speakers])[pairs[:, 0]]
    speaking = np.array([index[utterance.speaker] for utterance in trials.trial])[pairs[:, 1]]
    counts = speaker_counts(gender_of)

    series = {}
    for group, mask in trials.groups().items():
        left, right, target = enrolled[mask], speaking[mask], is_target[mask]
        sorted_runs = [Thresholds(scores[mask], target) for scores in runs]
        # A non-target trial counts once for each drawn pair of its two speakers.
        weights = (np.where(target, row[left], row[left] * row[right]) for row in counts)
        eers = np.array([[run.eer(w) for run in sorted_runs] for w in weights])
        series[group] = (100 * eers.mean(axis=1), int(mask.sum()), len(set(left[target])))
    return _estimates(series)


def ratio_estimates(utterances: Sequence[Utterance], shares: Reals) -> list[Estimate]:
    """sum(count) / sum(total), from a row (count, total) for each utterance; NaN where missing."""
    gender_of = genders(utterances)
    index = {speaker: i for i, speaker in enumerate(gender_of)}
    speaker = np.array([index[utterance.speaker] for utterance in utterances])
    counts = speaker_counts(gender_of)
    series = {}
    for group in ("all", "f", "m"):
        mask = ~np.isnan(shares[:, 0]) & [group in ("all", u.gender) for u in utterances]
        count, total = (counts @ np.bincount(speaker[mask], s, len(index)) for s in shares[mask].T)
        if total[0]:
            values = count / np.where(total == 0, np.nan, total)
            series[group] = (values, int(mask.sum()), len(set(speaker[mask])))
    return _estimates(series)


def _estimates(series: dict[str, tuple[NDArray[np.float64], int, int]]) -> list[Estimate]:
    """From each group's values under `speaker_counts`, with its counts of items and of speakers."""
    if "f" in series and "m" in series:
        f, m = series["f"], series["m"]
        series["mean"] = ((f[0] + m[0]) / 2, f[1] + m[1], min(f[2], m[2]))
    estimates = []
    for group, (values, n, speakers) in series.items():
        estimate = Estimate(group, float(values[0]), None, None, n)
        if speakers > 2:
            low, high = interval(values[1:])
            estimate = replace(estimate, low=low, high=high, resamples=values[1:].round(5).tolist())
        estimates.append(estimate)
    return estimates
