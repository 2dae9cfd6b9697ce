"""Linkability (Gomez-Barrero et al. 2018): the mean over targets of max(0, (LR-1) / (LR+1))."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from vpbench.metrics.privacy.calibration import Counts
from vpbench.metrics.privacy.eer import Reals

CUTS = 100  # quantiles of each kind of trial at which a bin may end
BIN_COST = 5.0  # the log-likelihood that another bin must gain


def d_sys(counts: Counts) -> float:
    """The larger of two estimates, neither of which depends on the scale of the scores.

    One takes the ratio to rise with the score, and is the sharper where it does. The other chooses
    its own bins, and also finds targets that score low, or at both ends.
    """
    return max(_linkability(counts.pooled()), _linkability(_best_bins(counts)))


def d_sys_vpc(scores: Reals, is_target: NDArray[np.bool_]) -> float:
    """The challenge's estimate, with its bias: a histogram, and trapezoids over the bin centres."""
    bins = min(int(is_target.sum()) // 10, 100)
    if bins < 2 or scores.min() == scores.max():
        return 0.0
    edges = np.linspace(scores.min(), scores.max(), bins + 1)
    counts = Counts(
        *(np.histogram(scores[kind], edges)[0] * 1.0 for kind in (is_target, ~is_target))
    )
    terms = _terms(counts)
    return float(terms.sum() - (terms[0] + terms[-1]) / 2)


def _linkability(counts: Counts) -> float:
    return float(_terms(counts).sum())


def _terms(counts: Counts) -> Reals:
    p, q = counts.shares
    return np.asarray(p * np.maximum(p - q, 0) / np.maximum(p + q, 1e-300))


def _best_bins(counts: Counts) -> Counts:
    """Those with the highest penalised likelihood of the labels, by dynamic programming."""
    quantiles = np.linspace(1e-12, 1 - 1e-12, CUTS)
    at = np.concatenate([np.searchsorted(share.cumsum(), quantiles) for share in counts.shares])
    cells = counts.merged(np.unique(np.r_[0, at, at + 1].clip(max=len(counts.targets) - 1)))
    targets, others = (np.r_[0, each.cumsum()] for each in (cells.targets, cells.nontargets))
    best, starts = np.zeros(len(targets)), [[]] * len(targets)  # type: ignore[var-annotated]
    for end in range(1, len(targets)):
        t, n = targets[end] - targets[:end], others[end] - others[:end]
        gains = best[:end] + xlogy(t, t / (t + n)) + xlogy(n, n / (t + n)) - BIN_COST
        start = int(gains.argmax())
        best[end], starts[end] = gains[start], [*starts[start], start]
    return cells.merged(np.array(starts[-1]))
