"""The measures of scores, against reference values and their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import vpbench
from conftest import read_rows
from vpbench.data.score_files import Scores
from vpbench.metrics.privacy.calibration import zebra_tag
from vpbench.metrics.privacy.exposure import most_exposed, rank_measures
from vpbench.metrics.privacy.scores import measure_scores

NAMES = ["eer", "rocch_eer", "cllr", "min_cllr", "zebra_dece", "zebra_worst_log10"]
HIGH, LOW = [0.5, 0.6, 0.7, 0.8], [0.1, 0.2, 0.3, 0.4]


def measured(targets, nontargets):
    values = np.concatenate([targets, nontargets]).astype(float)
    is_target = np.arange(len(values)) < len(targets)
    return measure_scores(Scores(values, is_target, np.zeros(len(values), int), None, ["a"])).values


def of_matrix(matrix, true):
    """A row for each trial utterance, and a column for each enrolled speaker."""
    trial, enrol = np.indices(np.shape(matrix)).reshape(2, -1)
    is_target, names = np.array(true)[trial] == enrol, list("abcdefgh")
    return Scores(np.ravel(matrix).astype(float), is_target, enrol, trial, names)


def test_the_reference_values_of_real_score_files(shared):
    rows = read_rows(shared / "scores" / "expected.csv")
    assert len(rows) == 51
    for row in rows:
        found = vpbench.score(shared / "scores" / row["file"])
        for name in (*NAMES, "d_sys_vpc", "n_target", "n_nontarget"):
            value = found[name] / (100 if name.endswith("eer") else 1)
            assert value == pytest.approx(float(row[name]), abs=1e-5), (row["file"], name)


@pytest.mark.parametrize(
    ("targets", "nontargets", "expected"),
    [
        (
            [1, 2, 4, 5],
            [-2, -1, 0, 1.5, 3],
            [22.5, 200 / 9, 0.932653, 0.445984, 0.399419, 0.574032],
        ),
        (HIGH, LOW, [0, 0, 0.900919, 0, 0.721348, 0.698970]),
        (LOW, HIGH, [100, 50, 1.189458, 1, 0, 0]),
        ([0] * 3, [0] * 40, [50, 50, 1, 1, 0, 0]),
    ],
)
def test_worked_examples(targets, nontargets, expected):
    found = measured(targets, nontargets)
    assert [found[name] for name in NAMES] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("mean", "spread"), [(0, 1), (1, 1), (2, 1), (3, 1), (-2, 1), (0, 4), (0, 0.25)]
)
def test_linkability_of_gaussians(mean, spread):
    p, q = stats.norm(mean, spread).pdf, stats.norm.pdf
    x = np.linspace(-25, 25, 50001)
    exact = integrate.trapezoid(p(x) * np.maximum(p(x) - q(x), 0) / (p(x) + q(x)), x)
    errors = []
    for rng in map(np.random.default_rng, range(20)):
        found = measured(rng.normal(mean, spread, 1000), rng.normal(0, 1, 10_000))
        errors.append(found["d_sys"] - exact)
    assert np.abs(errors).max() < (0.03 if spread == 1 and mean >= 0 else 0.04)


def test_separated_scores_are_linkable_however_few():
    rng = np.random.default_rng(0)
    for count in (1, 15, 50):
        assert measured(10 + rng.random(count), rng.random(300))["d_sys"] == pytest.approx(1)
    assert measured([1] * 30, [1] * 300)["d_sys"] == 0


SMALL = st.lists(st.integers(-3, 3), min_size=1, max_size=25)


@given(SMALL, SMALL, st.randoms())
def test_order_and_scale_change_nothing_and_bounds_hold(targets, nontargets, random):
    found = measured(targets, nontargets)
    assert found["rocch_eer"] <= 50 + 1e-9 and 0 <= found["d_sys"] <= 1 + 1e-9
    assert 0 <= found["min_cllr"] <= min(found["cllr"], 1) + 1e-9
    assert -1e-9 < found["zebra_dece"] < 0.7214
    moved = measured(*(np.exp(random.sample(each, len(each))) for each in (targets, nontargets)))
    for name in found.keys() - {"cllr", "d_sys_vpc"}:
        assert moved[name] == pytest.approx(found[name], abs=1e-9), name


@given(SMALL, SMALL)
def test_the_convex_hull_by_its_definition(targets, nontargets):
    """Its EER is the highest, over priors, of the lowest error that any threshold has."""
    thresholds = np.arange(-4, 4)[:, None]
    miss, accept = (np.array(targets) <= thresholds).mean(1), (nontargets > thresholds).mean(1)
    priors = np.linspace(0, 1, 4001)[:, None]
    expected = 100 * (priors * miss + (1 - priors) * accept).min(axis=1).max()
    assert measured(targets, nontargets)["rocch_eer"] == pytest.approx(expected, abs=0.03)


def test_hits_at_one_percent_of_false_accepts():
    assert measured([197, 197.5, 198, 300], np.arange(200))["tpr_at_fpr1"] == 75
    assert measured([1, 1], [1] * 500)["tpr_at_fpr1"] == 0
    scores = of_matrix([[9, 0, 0], [9, 0, 1], [0, 9, 0], [0, 0, 0], [0, 0, 1]], [0, 0, 1, 1, 2])
    assert [(e.speaker, e.tpr_at_fpr1, e.trials) for e in most_exposed(scores)] == [
        ("a", 100, 2),
        ("b", 50, 2),
    ]


def test_ranks():
    assert rank_measures(of_matrix(np.eye(8), range(8))) == pytest.approx((1, 3))
    assert rank_measures(of_matrix(-np.eye(8), range(8))) == pytest.approx((0, 3))
    assert rank_measures(of_matrix(np.ones((8, 8)), range(8))) == pytest.approx((1 / 8, 0))
    # First, second, and an utterance of a speaker who is not enrolled.
    assert rank_measures(of_matrix([[4, 3, 2, 1]] * 3, [0, 1, 7])) == pytest.approx((0.5, 1))
    assert [zebra_tag(x) for x in (0, 0.5, 1, 3.9, 4, 5, 6)] == list("0ABCDEF")
