"""Every measure of one set of scores."""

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
    """Rates are in percent. `missing` says why a measure has no value."""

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
    if isinstance(ranks := rank_measures(scores), str):
        return ScoreMeasures(found, dict.fromkeys(("rank1", "rank_disclosure"), ranks))
    return ScoreMeasures(found | {"rank1": 100 * ranks[0], "rank_disclosure": ranks[1]}, {})


def other_estimates(trials: Trials, runs: Sequence[Reals]) -> dict[str, list[Estimate]]:
    """All but the EER, by group, as the mean over `runs` and with no interval."""
    found: dict[str, list[Estimate]] = defaultdict(list)
    is_target, (enrol, trial), names = trials.is_target(), trials.pairs().T, list(trials.models)
    for group, mask in trials.groups().items():
        each = [measure_scores(Scores(r, is_target, enrol, trial, names).where(mask)) for r in runs]
        for name in (name for name in each[0].values if name != "eer"):
            mean = fmean(measures.values[name] for measures in each)
            found[name].append(Estimate(group, mean, None, None, int(mask.sum())))
    for estimates in found.values():
        if len(both := [estimate for estimate in estimates if estimate.group != "all"]) == 2:
            mean, count = fmean(e.value for e in both), sum(e.n for e in both)
            estimates.append(Estimate("mean", mean, None, None, count))
    return found
