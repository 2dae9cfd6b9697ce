"""What an average hides: hits at few false accepts, the true speaker's rank, and who is found."""

from dataclasses import dataclass

import numpy as np

from vpbench.data.score_files import Indices, Scores
from vpbench.metrics.privacy.eer import Reals


@dataclass(frozen=True)
class Exposed:
    """The percentage of an enrolled speaker's target `trials` that pass at 1% false accepts."""

    speaker: str
    tpr_at_fpr1: float
    trials: int


def hits_at_fpr1(scores: Scores) -> Reals:
    """Whether each target trial passes the lowest threshold with at most 1% false accepts."""
    others = scores.values[~scores.is_target]
    place = len(others) - 1 - len(others) // 100
    return np.asarray(scores.values[scores.is_target] > np.partition(others, place)[place], float)


def most_exposed(scores: Scores, count: int = 5) -> list[Exposed]:
    enrolled = scores.enrol[scores.is_target]
    trials, hits = np.bincount(enrolled), np.bincount(enrolled, hits_at_fpr1(scores))
    found = [
        Exposed(scores.names[i], 100 * hits[i] / trials[i], int(trials[i]))
        for i in hits.nonzero()[0]
    ]
    return sorted(found, key=lambda each: (-each.tpr_at_fpr1, -each.trials, each.speaker))[:count]


def rank_measures(scores: Scores) -> tuple[float, float] | str:
    """How often the true speaker is first, as a fraction, and the disclosure in bits; or why not.

    A tie is shared among its ranks. Trial utterances with unlike numbers of candidates have
    separate distributions of ranks.
    """
    if scores.trial is None:
        return "the scores do not name their trial utterances"
    trial, size = scores.trial, int(scores.trial.max()) + 1
    targets, candidates = (np.bincount(t, minlength=size) for t in (trial[scores.is_target], trial))
    if targets.max() > 1:
        return "a trial utterance has several target trials, so it has no one rank"
    if not (ranked := (targets == 1) & (candidates > 1)).any():
        return "no trial utterance is compared with both its own speaker and another"
    true = np.zeros(size)
    true[trial[scores.is_target]] = scores.values[scores.is_target]
    masks = scores.values > true[trial], scores.values == true[trial]
    above, tied = (np.bincount(trial[mask], minlength=size)[ranked] for mask in masks)
    first = disclosure = 0.0
    for count in np.unique(candidates[ranked]).tolist():
        own = candidates[ranked] == count
        shares = _rank_shares(above[own], tied[own], count)
        first += own.mean() * shares[0]
        shares = shares[shares > 1e-12]
        disclosure += own.mean() * (shares @ np.log2(count * shares))
    return float(first), max(0.0, float(disclosure))


def _rank_shares(above: Indices, tied: Indices, count: int) -> Reals:
    steps = np.bincount(above, 1 / tied, count + 1) - np.bincount(above + tied, 1 / tied, count + 1)
    return np.asarray(steps.cumsum()[:count] / len(above))
