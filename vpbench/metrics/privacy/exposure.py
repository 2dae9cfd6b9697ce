"""What an average hides: hits at few false accepts, the true speaker's rank, and who is found."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from vpbench.data.score_files import Indices, Scores
from vpbench.data.trials import Trials
from vpbench.metrics.privacy.eer import Reals, eer


@dataclass(frozen=True)
class Exposed:
    """How often an attacker recognises one enrolled speaker.

    Attributes:
        speaker: their id.
        tpr_at_fpr1: the percentage of their target trials that pass (the true positive rate) at a
            threshold that accepts at most 1% of the non-target trials (the false positive rate).
        trials: how many target trials they have.
    """

    speaker: str
    tpr_at_fpr1: float
    trials: int


def hits_at_fpr1(scores: Scores) -> Reals:
    """Returns 1 for each target trial that passes at 1% false accepts or fewer, else 0."""
    nontargets = scores.values[~scores.is_target]
    index = len(nontargets) - 1 - len(nontargets) // 100
    threshold = np.partition(nontargets, index)[index]
    return np.asarray(scores.values[scores.is_target] > threshold, float)


def most_exposed(scores: Scores, count: int = 5) -> list[Exposed]:
    """Returns the speakers who are recognised most often, leaving out those who never are."""
    enrolled = scores.enrol[scores.is_target]
    trials = np.bincount(enrolled)
    hits = np.bincount(enrolled, hits_at_fpr1(scores))
    found = []
    for i in np.flatnonzero(hits):
        found.append(Exposed(scores.names[i], 100 * hits[i] / trials[i], int(trials[i])))
    found.sort(key=lambda each: (-each.tpr_at_fpr1, -each.trials, each.speaker))
    return found[:count]


def worst_speaker(trials: Trials, runs: Sequence[Reals]) -> tuple[str, float, int] | None:
    """Returns the enrolled speaker with the lowest equal error rate, it, and their target trials.

    A speaker's rate is over the trials in which they are the enrolled side, and is the mean over
    `runs`, which has the scores under each of the attacker's seeds. Of equals, more trials win.
    """
    enrolled, is_target = np.array(trials.speakers)[trials.pairs()[:, 0]], trials.is_target()
    order = np.argsort(enrolled, kind="stable")
    names, starts = np.unique(enrolled[order], return_index=True)
    found = []
    for name, rows in zip(names.tolist(), np.split(order, starts[1:]), strict=True):
        targets, others = rows[is_target[rows]], rows[~is_target[rows]]
        if len(targets) and len(others):
            rate = fmean(100 * eer(scores[targets], scores[others]) for scores in runs)
            found.append((name, round(rate, 4), len(targets)))
    return min(found, key=lambda each: (each[1], -each[2]), default=None)


def rank_measures(scores: Scores) -> tuple[float, float] | str:
    """Measures where each trial utterance's true speaker ranks among its candidates.

    A tie is shared among its ranks. Trial utterances with unlike numbers of candidates have
    separate distributions of ranks.

    Returns:
        How often the true speaker is first, as a fraction, and what the rank discloses, in bits.
        If the scores give no ranks, the reason instead.
    """
    trial = scores.trial
    if trial is None:
        return "the scores do not name their trial utterances"
    utterances = int(trial.max()) + 1

    def per_utterance(mask: NDArray[np.bool_]) -> Indices:
        return np.bincount(trial[mask], minlength=utterances)

    targets = per_utterance(scores.is_target)
    candidates = np.bincount(trial)
    if targets.max() > 1:
        return "a trial utterance has several target trials, so it has no one rank"
    ranked = (targets == 1) & (candidates > 1)
    if not ranked.any():
        return "no trial utterance is compared with both its own speaker and another"
    true_score = np.zeros(utterances)
    true_score[trial[scores.is_target]] = scores.values[scores.is_target]
    above = per_utterance(scores.values > true_score[trial])[ranked]
    tied = per_utterance(scores.values == true_score[trial])[ranked]
    first = disclosure = 0.0
    for count in np.unique(candidates[ranked]).tolist():
        has_count = candidates[ranked] == count
        weight = has_count.mean()
        shares = _rank_shares(above[has_count], tied[has_count], count)
        first += weight * shares[0]
        shares = shares[shares > 1e-12]
        disclosure += weight * (shares @ np.log2(count * shares))
    return float(first), max(0.0, float(disclosure))


def _rank_shares(above: Indices, tied: Indices, candidates: int) -> Reals:
    """Returns the share of utterances at each rank. Each is spread evenly over its tied ranks."""
    starts = np.bincount(above, 1 / tied, candidates + 1)
    ends = np.bincount(above + tied, 1 / tied, candidates + 1)
    return np.asarray((starts - ends).cumsum()[:candidates] / len(above))
