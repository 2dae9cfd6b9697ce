from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from conftest import read_rows
from vpbench.data.trials import generate_trials
from vpbench.data.utterance import Utterance
from vpbench.metrics import intervals
from vpbench.metrics.privacy.eer import Thresholds, eer

SCORES = st.lists(st.integers(-5, 5), min_size=1, max_size=25)


def by_definition(target, nontarget):
    distinct = sorted({*target, *nontarget})
    midpoints = [Fraction(a + b, 2) for a, b in pairwise(distinct)]
    rates = [
        (
            Fraction(sum(s <= t for s in target), len(target)),
            Fraction(sum(s > t for s in nontarget), len(nontarget)),
        )
        for t in sorted(distinct + midpoints)
    ]
    return float(sum(min(rates, key=lambda pair: abs(pair[0] - pair[1]))) / 2)


def test_matches_the_reference_score_files(shared):
    rows = read_rows(shared / "scores" / "expected.csv")
    assert len(rows) == 51
    for row in rows:
        trial, enrol, scores = np.load(shared / "scores" / row["file"]).T
        found = eer(scores[trial == enrol], scores[trial != enrol])
        assert found == pytest.approx(float(row["eer"]), abs=1e-6), row["file"]


@pytest.mark.parametrize(
    ("target", "nontarget", "expected"),
    [
        ([1, 2, 4, 5], [-2, -1, 0, 1.5, 3], 0.225),
        ([0.5, 0.6, 0.7, 0.8], [0.1, 0.2, 0.3, 0.4], 0),
        ([0.1, 0.2, 0.3, 0.4], [0.5, 0.6, 0.7, 0.8], 1),
        ([1, 1], [1, 1, 1], 0.5),
    ],
)
def test_known_values(target, nontarget, expected):
    assert eer(target, nontarget) == pytest.approx(expected)


@given(SCORES, SCORES)
def test_follows_the_definition_with_ties(target, nontarget):
    assert eer(target, nontarget) == pytest.approx(by_definition(target, nontarget))


@given(st.lists(st.tuples(st.integers(-5, 5), st.booleans(), st.integers(0, 3)), max_size=30))
def test_a_weight_counts_as_that_many_trials(trials):
    scores, labels, weights = map(np.array, zip(*trials, (0, True, 1), (1, False, 1), strict=True))
    repeated, is_target = np.repeat(scores, weights), np.repeat(labels, weights)
    expected = eer(repeated[is_target], repeated[~is_target])
    assert Thresholds(scores, labels).eer(weights) == pytest.approx(expected)


@pytest.mark.parametrize(("target", "nontarget"), [([], [1]), ([1], []), ([np.nan], [1])])
def test_refuses_scores_that_have_no_eer(target, nontarget):
    with pytest.raises(ValueError, match="finite scores of both"):
        eer(target, nontarget)


def make_trials(speakers, each):
    def side(count):
        names = [(s, i) for s in range(speakers) for i in range(count)]
        return [Utterance(f"{s:02}-{i}", f"{s:02}", Path(), "fm"[s % 2]) for s, i in names]

    return generate_trials(side(1), side(each), "same-gender")


def test_groups_are_each_gender_their_pool_and_their_mean():
    trials = make_trials(8, 5)
    is_target, female = trials.is_target(), trials.pairs()[:, 0] % 2 == 0
    scores = np.random.default_rng(0).normal(is_target * np.where(female, 1.0, 2.5))
    found = {e.group: e for e in intervals.eer_estimates(trials, [scores])}
    for group, mask in {"all": female | ~female, "f": female, "m": ~female}.items():
        expected = 100 * eer(scores[mask & is_target], scores[mask & ~is_target])
        assert (found[group].value, found[group].n) == (pytest.approx(expected), mask.sum())
    assert found["mean"].value == pytest.approx((found["f"].value + found["m"].value) / 2)


def test_the_interval_covers_the_truth_when_speakers_differ(monkeypatch):
    monkeypatch.setattr(intervals, "RESAMPLES", 200)
    trials, rng = make_trials(40, 8), np.random.default_rng(1)
    enrolled, speaking = trials.pairs()[:, 0], trials.pairs()[:, 1] // 8
    truth = 100 * norm.cdf(-1)  # both kinds of score have unit variance, and are 2 apart
    covered = 0
    for _ in range(150):
        own, as_model, as_impostor = rng.normal(size=(3, 40))
        effect = np.where(
            trials.is_target(),
            2 + 0.8 * own[enrolled],
            0.8 * (as_model[enrolled] + as_impostor[speaking]) / np.sqrt(2),
        )
        pooled = intervals.eer_estimates(trials, [rng.normal(effect, 0.6)])[0]
        covered += pooled.low <= truth <= pooled.high
    assert 0.9 <= covered / 150 <= 0.99


def test_a_ratio_pools_counts_and_leaves_out_what_is_missing():
    utterances = [Utterance(str(i), f"s{i}", Path(), "f") for i in range(3)]
    shares = np.array([[100, 1], [0, 9], [np.nan, np.nan]])
    pooled = intervals.ratio_estimates(utterances, shares)[0]
    assert (pooled.value, pooled.n, pooled.low) == (10, 2, None)
