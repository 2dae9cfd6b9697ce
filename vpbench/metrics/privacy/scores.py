"""Every measure of one set of scores: the equal error rate (EER) and the others."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from vpbench.data.score_files import Scores
from vpbench.data.trials import Trials
from vpbench.metrics.intervals import Estimate
from vpbench.metrics.privacy import calibration, linkability
from vpbench.metrics.privacy.eer import Reals, eer
from vpbench.metrics.privacy.exposure import hits_at_fpr1, rank_measures


@dataclass(frozen=True)
class ScoreMeasures:
    """The measures of one set of scores, by name.

    Attributes:
        values: those that could be computed. Rates are in percent.
        missing: for each of the others, the reason.
    """

    values: dict[str, float]
    missing: dict[str, str]


def measure_scores(scores: Scores) -> ScoreMeasures:
    values, is_target = scores.values, scores.is_target
    counts = calibration.Counts.of(values, is_target)
    pooled = counts.pooled()
    found = {
        "eer": 100 * eer(values[is_target], values[~is_target]),
        "rocch_eer": 100 * calibration.rocch_eer(pooled),
        "cllr": calibration.cllr(values, is_target),
        "min_cllr": calibration.min_cllr(pooled),
        "zebra_dece": calibration.zebra_dece(pooled),
        "zebra_worst_log10": calibration.zebra_worst_log10(counts),
        "d_sys": linkability.d_sys(counts),
        "d_sys_vpc": linkability.d_sys_vpc(values, is_target),
        "tpr_at_fpr1": 100 * float(hits_at_fpr1(scores).mean()),
    }
    ranks = rank_measures(scores)
    if isinstance(ranks, str):
        return ScoreMeasures(found, missing={"rank1": ranks, "rank_disclosure": ranks})
    first, disclosure = ranks
    found["rank1"] = 100 * first
    found["rank_disclosure"] = disclosure
    return ScoreMeasures(found, missing={})


def other_estimates(trials: Trials, runs: Sequence[Reals]) -> dict[str, list[Estimate]]:
    """Returns every measure but the EER, for each group of trials and with no interval.

    Args:
        trials: the comparisons that were scored.
        runs: for each of the attacker's seeds, a score for every trial. The measures are averaged.
    """
    is_target = trials.is_target()
    enrol, trial = trials.pairs().T
    by_seed = [Scores(values, is_target, enrol, trial, list(trials.models)) for values in runs]
    found: dict[str, list[Estimate]] = defaultdict(list)
    for group, mask in trials.groups().items():
        measures = [measure_scores(scores.where(mask)).values for scores in by_seed]
        for name in measures[0]:
            if name != "eer":
                mean = fmean(values[name] for values in measures)
                found[name].append(Estimate(group, mean, None, None, int(mask.sum())))
    for estimates in found.values():
        genders = [estimate for estimate in estimates if estimate.group != "all"]
        if len(genders) == 2:
            mean = fmean(estimate.value for estimate in genders)
            count = sum(estimate.n for estimate in genders)
            estimates.append(Estimate("mean", mean, None, None, count))
    return found
