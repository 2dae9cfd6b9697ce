"""The equal error rate (EER), by the rule of the VoicePrivacy Challenge and SpeechBrain.

A target trial compares a speaker with themselves, and a non-target trial with someone else. The
EER is the error rate at the threshold where as large a share of target trials is missed as of
non-target trials is accepted.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Reals = NDArray[np.float64]


def eer(target: ArrayLike, nontarget: ArrayLike) -> float:
    """Returns the EER as a fraction. It exceeds 0.5 where targets tend to score the lower."""
    scores = np.concatenate([np.ravel(target), np.ravel(nontarget)]).astype(np.float64)
    if not (np.size(target) and np.size(nontarget) and np.isfinite(scores).all()):
        raise ValueError("an EER needs finite scores of both target and non-target trials")
    is_target = np.arange(len(scores)) < np.size(target)
    return Thresholds(scores, is_target).eer(np.ones(len(scores)))


class Thresholds:
    """Scores that are sorted once, for the EER under any weighting of their trials."""

    def __init__(self, scores: Reals, is_target: NDArray[np.bool_]) -> None:
        distinct, rank = np.unique(scores, return_inverse=True)
        self.count = len(distinct)
        # Each trial's bin in a histogram of the non-targets, followed by one of the targets.
        self.bins = np.where(is_target, rank + self.count, rank)

    def eer(self, weights: Reals) -> float:
        """Returns the EER under whole-number weights, or NaN if a kind of trial has none."""
        weighted = np.bincount(self.bins, weights, 2 * self.count).reshape(2, self.count)
        rejected, misses = weighted.cumsum(axis=1)  # a score at or below the threshold is rejected
        nontargets, targets = rejected[-1], misses[-1]
        if not (nontargets and targets):
            return float("nan")
        # A midpoint between two scores has the rates of the lower one, so it never comes first.
        # The gap is compared in whole numbers, where rounding cannot break a tie.
        gap = np.abs(misses * nontargets - (nontargets - rejected) * targets)
        best = gap.argmin()
        return float(misses[best] / targets + 1 - rejected[best] / nontargets) / 2


def folded(percent: float) -> float:
    """Counts an EER above 50 as 100 minus itself, since the attacker can flip the scores."""
    return min(percent, 100 - percent)
