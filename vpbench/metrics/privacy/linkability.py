"""Linkability, D_sys (Gomez-Barrero et al. 2018): 0 if scores link nobody, 1 if they link all.

It is the mean over target trials of max(0, (LR-1) / (LR+1)), where LR is the likelihood ratio of
the trial's score.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from vpbench.metrics.privacy.calibration import Counts
from vpbench.metrics.privacy.eer import Reals

CUTS = 100  # quantiles of each kind of trial at which a bin may end
BIN_COST = 5.0  # the log-likelihood that another bin must gain


def d_sys(counts: Counts) -> float:
    """Returns the larger of two estimates, neither of which depends on the scale of the scores.

    One takes the ratio to rise with the score, and is the sharper where it does. The other chooses
    its own bins, and also finds targets that score low, or at both ends.
    """
    return max(_linkability(counts.pooled()), _linkability(_best_bins(counts)))


def d_sys_vpc(scores: Reals, is_target: NDArray[np.bool_]) -> float:
    """Returns the VoicePrivacy Challenge's estimate, with its bias.

    It takes a histogram, and integrates by trapezoids over the centres of the bins.
    """
    bins = min(int(is_target.sum()) // 10, 100)
    if bins < 2 or scores.min() == scores.max():
        return 0.0
    edges = np.linspace(scores.min(), scores.max(), bins + 1)
    targets, _ = np.histogram(scores[is_target], edges)
    nontargets, _ = np.histogram(scores[~is_target], edges)
    terms = _terms(Counts(targets.astype(float), nontargets.astype(float)))
    return float(terms.sum() - (terms[0] + terms[-1]) / 2)


def _linkability(counts: Counts) -> float:
    return float(_terms(counts).sum())


def _terms(counts: Counts) -> Reals:
    """Returns what each bin adds to the linkability."""
    targets, nontargets = counts.shares
    excess = np.maximum(targets - nontargets, 0)
    return np.asarray(targets * excess / np.maximum(targets + nontargets, 1e-300))


def _best_bins(counts: Counts) -> Counts:
    """Finds the bins of highest penalised likelihood of the labels, by dynamic programming."""
    fine = _quantile_bins(counts)
    targets_below = np.concatenate([[0], fine.targets.cumsum()])
    nontargets_below = np.concatenate([[0], fine.nontargets.cumsum()])
    # For the first `end` fine bins: the best likelihood, and where the bins that reach it start.
    best = np.zeros(len(targets_below))
    starts: list[list[int]] = [[]]
    for end in range(1, len(targets_below)):
        targets = targets_below[end] - targets_below[:end]
        nontargets = nontargets_below[end] - nontargets_below[:end]
        sizes = targets + nontargets
        likelihoods = (
            best[:end]
            + xlogy(targets, targets / sizes)
            + xlogy(nontargets, nontargets / sizes)
            - BIN_COST
        )
        start = int(likelihoods.argmax())
        best[end] = likelihoods[start]
        starts.append([*starts[start], start])
    return fine.merged(np.array(starts[-1]))


def _quantile_bins(counts: Counts) -> Counts:
    """Merges bins, keeping only the edges on both sides of each kind of trial's quantiles."""
    quantiles = np.linspace(1e-12, 1 - 1e-12, CUTS)
    cuts = np.concatenate([np.searchsorted(share.cumsum(), quantiles) for share in counts.shares])
    starts = np.concatenate([[0], cuts, cuts + 1]).clip(max=len(counts.targets) - 1)
    return counts.merged(np.unique(starts))
