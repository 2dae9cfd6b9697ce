"""Scores as log-likelihood ratios, and the measures that rest on the best such calibration."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from vpbench.metrics.privacy.eer import Reals

ZEBRA_TAGS = {"A": 1, "B": 2, "C": 4, "D": 5, "E": 6, "F": math.inf}


@dataclass(frozen=True)
class Counts:
    """The targets and non-targets in each of some bins, in the order of the scores."""

    targets: Reals
    nontargets: Reals

    @classmethod
    def of(cls, scores: Reals, is_target: NDArray[np.bool_]) -> "Counts":
        """A bin for each distinct score, so that tied scores are never told apart."""
        rank = np.unique(scores, return_inverse=True)[1]
        return cls(*(np.bincount(rank, kind).astype(float) for kind in (is_target, ~is_target)))

    def merged(self, starts: NDArray[np.intp]) -> "Counts":
        return Counts(*(np.add.reduceat(each, starts) for each in (self.targets, self.nontargets)))

    def blocks(self) -> NDArray[np.intp]:
        """Where each block of pool-adjacent-violators starts."""
        sizes = self.targets + self.nontargets
        return np.asarray(isotonic_regression(self.targets / sizes, weights=sizes).blocks[:-1])

    def pooled(self) -> "Counts":
        return self.merged(self.blocks())

    @property
    def shares(self) -> tuple[Reals, Reals]:
        return self.targets / self.targets.sum(), self.nontargets / self.nontargets.sum()

    @property
    def llrs(self) -> Reals:
        with np.errstate(divide="ignore"):
            return np.asarray(np.subtract(*np.log(self.shares)))


def rocch_eer(pooled: Counts) -> float:
    """As a fraction. The pooled bins are the edges of the ROC's convex hull."""
    misses, rejected = (np.concatenate([[0], share.cumsum()]) for share in pooled.shares)
    return float(np.interp(1, misses + rejected, misses))


def cllr(scores: Reals, is_target: NDArray[np.bool_]) -> float:
    costs = np.logaddexp(0, np.where(is_target, -scores, scores))
    return float(costs[is_target].mean() + costs[~is_target].mean()) / (2 * math.log(2))


def min_cllr(pooled: Counts) -> float:
    costs = (share @ np.logaddexp(0, -llrs) for share, llrs in _for_the_truth(pooled))
    return float(sum(costs)) / (2 * math.log(2))


def zebra_dece(pooled: Counts) -> float:
    """The expected disclosure in bits (Nautsch et al. 2020)."""
    return float(sum(share @ _z(llrs) for share, llrs in _for_the_truth(pooled))) / math.log(2)


def zebra_worst_log10(counts: Counts) -> float:
    return float(np.abs(finite_llrs(counts)).max()) / math.log(10)


def zebra_tag(worst_log10: float) -> str:
    return next(t for t, top in ZEBRA_TAGS.items() if worst_log10 < top) if worst_log10 else "0"


def finite_llrs(counts: Counts) -> Reals:
    """For each bin, calibrated with a target and a non-target more at each end (Laplace's rule)."""
    if len(counts.targets) == 1:  # equal scores tell nothing, whatever is added
        return np.zeros(1)
    padded = Counts(*(np.pad(n, 1, constant_values=1) for n in (counts.targets, counts.nontargets)))
    starts = padded.blocks()
    pooled = padded.merged(starts)
    odds = pooled.targets / pooled.nontargets * counts.nontargets.sum() / counts.targets.sum()
    return np.repeat(np.log(odds), np.diff(starts, append=len(padded.targets)))[1:-1]


def _for_the_truth(pooled: Counts) -> list[tuple[Reals, Reals]]:
    """For each kind of trial: its share of each bin that it is in, and the LLR in its favour."""
    sides = zip(pooled.shares, (pooled.llrs, -pooled.llrs), strict=True)
    return [(share[share > 0], llrs[share > 0]) for share, llrs in sides]


def _z(llrs: Reals) -> Reals:
    small = np.abs(llrs) < 1e-4  # where the formula cancels, and its series does not
    safe = np.where(small, 1, llrs.clip(max=100))
    return np.where(small, llrs / 6, 0.25 + (safe - np.expm1(safe)) / (2 * np.expm1(safe) ** 2))
