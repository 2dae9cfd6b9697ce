"""Turns speaker verification scores into log-likelihood ratios (LLRs)."""

import numpy as np
from scipy.optimize import isotonic_regression

from vpbench.arrays import Array


def calibrated_llrs(scores: Array, is_target: Array) -> Array:
    """Returns the natural log-likelihood ratio of each score, under the best monotonic calibration.

    The calibration is pool-adjacent-violators, fitted on these very scores. One trial of each kind
    is added at both ends (Laplace's rule), so every ratio is finite.

    Args:
        scores: one for each trial.
        is_target: for each trial, whether both sides are the same speaker. Both kinds must occur.
    """
    bins = np.unique(scores, return_inverse=True)[1]
    return np.asarray(
        llrs_of_bins(np.bincount(bins, is_target), np.bincount(bins, ~is_target))[bins]
    )


def llrs_of_bins(targets: Array, nontargets: Array) -> Array:
    """The finite LLR of each distinct score, from the counts of trials in the scores' order."""
    if len(targets) == 1:  # equal scores tell nothing, whatever is added
        return np.zeros(1)
    padded_targets = np.pad(targets, 1, constant_values=1)
    padded_nontargets = np.pad(nontargets, 1, constant_values=1)
    sizes = padded_targets + padded_nontargets
    edges = isotonic_regression(padded_targets / sizes, weights=sizes).blocks
    pooled_targets = np.add.reduceat(padded_targets, edges[:-1])
    pooled_nontargets = np.add.reduceat(padded_nontargets, edges[:-1])
    odds = pooled_targets / pooled_nontargets * nontargets.sum() / targets.sum()
    return np.repeat(np.log(odds), np.diff(edges))[1:-1]
