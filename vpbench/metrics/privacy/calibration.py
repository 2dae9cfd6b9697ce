"""Scores as log-likelihood ratios (LLRs), and the measures that rest on their best calibration.

That calibration is found by pool-adjacent-violators (PAV), which merges neighbouring scores until
the share of target trials rises with the score. ZEBRA is the zero evidence biometric recognition
assessment (Nautsch et al. 2020).
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from vpbench.dsp.calibration import llrs_of_bins
from vpbench.metrics.privacy.eer import Reals

#: Each ZEBRA tag, and the base-10 LLR below which the worst disclosure earns it.
ZEBRA_TAGS = {"A": 1, "B": 2, "C": 4, "D": 5, "E": 6, "F": math.inf}


@dataclass(frozen=True)
class Counts:
    """A histogram of scores: the target and non-target trials in each bin, the lowest bin first."""

    targets: Reals
    nontargets: Reals

    @classmethod
    def of(cls, scores: Reals, is_target: NDArray[np.bool_]) -> "Counts":
        """Makes a bin for each distinct score, so that tied scores are never told apart."""
        _, rank = np.unique(scores, return_inverse=True)
        targets = np.bincount(rank, is_target).astype(float)
        nontargets = np.bincount(rank, ~is_target).astype(float)
        return cls(targets, nontargets)

    def merged(self, starts: NDArray[np.intp]) -> "Counts":
        """Returns wider bins, each of which begins at one of the bins in `starts`."""
        targets = np.add.reduceat(self.targets, starts)
        nontargets = np.add.reduceat(self.nontargets, starts)
        return Counts(targets, nontargets)

    def blocks(self) -> NDArray[np.intp]:
        """Returns the bin at which each block of PAV starts."""
        sizes = self.targets + self.nontargets
        return np.asarray(isotonic_regression(self.targets / sizes, weights=sizes).blocks[:-1])

    def pooled(self) -> "Counts":
        """Returns a bin for each block of PAV."""
        return self.merged(self.blocks())

    @property
    def shares(self) -> tuple[Reals, Reals]:
        """Each bin's share of all target trials, and of all non-target trials."""
        return self.targets / self.targets.sum(), self.nontargets / self.nontargets.sum()

    @property
    def llrs(self) -> Reals:
        """Each bin's LLR, which is infinite where it holds only one kind of trial."""
        targets, nontargets = self.shares
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(targets) - np.log(nontargets))


def rocch_eer(pooled: Counts) -> float:
    """Returns the equal error rate on the convex hull of the ROC, as a fraction.

    The ROC is the receiver operating characteristic. The pooled bins are the edges of its hull.
    """
    targets, nontargets = pooled.shares
    misses = np.concatenate([[0], targets.cumsum()])
    rejected = np.concatenate([[0], nontargets.cumsum()])
    return float(np.interp(1, misses + rejected, misses))


def cllr(scores: Reals, is_target: NDArray[np.bool_]) -> float:
    """Returns the cost in bits of taking the scores for LLRs (Cllr). Saying nothing costs 1."""
    costs = np.logaddexp(0, np.where(is_target, -scores, scores))
    return float(costs[is_target].mean() + costs[~is_target].mean()) / (2 * math.log(2))


def min_cllr(pooled: Counts) -> float:
    """Returns the Cllr after the best calibration: 0 for a perfect attacker, 1 at chance."""
    costs = [shares @ np.logaddexp(0, -llrs) for shares, llrs in _llrs_for_the_truth(pooled)]
    return float(sum(costs)) / (2 * math.log(2))


def zebra_dece(pooled: Counts) -> float:
    """Returns ZEBRA's expected disclosure, in bits."""
    disclosures = [shares @ _zebra_z(llrs) for shares, llrs in _llrs_for_the_truth(pooled)]
    return float(sum(disclosures)) / math.log(2)


def zebra_worst_log10(counts: Counts) -> float:
    """Returns ZEBRA's worst disclosure: the strongest evidence of any trial, as a base-10 LLR."""
    return float(np.abs(llrs_of_bins(counts.targets, counts.nontargets)).max()) / math.log(10)


def zebra_tag(worst_log10: float) -> str:
    """Returns ZEBRA's grade of the worst disclosure: "0" for none, else "A" to "F"."""
    if worst_log10 == 0:
        return "0"
    return next(tag for tag, limit in ZEBRA_TAGS.items() if worst_log10 < limit)


def _llrs_for_the_truth(pooled: Counts) -> list[tuple[Reals, Reals]]:
    """For each kind of trial: its share of each bin that it is in, and the LLR in its favour."""
    targets, nontargets = pooled.shares
    llrs = pooled.llrs
    return [
        (targets[targets > 0], llrs[targets > 0]),
        (nontargets[nontargets > 0], -llrs[nontargets > 0]),
    ]


def _zebra_z(llrs: Reals) -> Reals:
    """The paper's function Z, which integrates a trial's disclosure over all priors."""
    small = np.abs(llrs) < 1e-4  # where the formula cancels, and its series does not
    safe = np.where(small, 1, llrs.clip(max=100))
    return np.where(small, llrs / 6, 0.25 + (safe - np.expm1(safe)) / (2 * np.expm1(safe) ** 2))
