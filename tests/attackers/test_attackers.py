"""The built-in attackers: their arithmetic, and whole runs of them."""

import json
import re

import numpy as np
import pytest

from conftest import Project, figure, read_rows
from vpbench import Utterance
from vpbench.metrics.privacy.eer import eer
from vpbench.pipeline.resolve.held_out import FOLDS, held_out_trials
from vpbench.problems import Problems
from vpbench.protocol.corpus import load_corpus
from vpbench.protocol.document import read_document
from vpbench_attackers.fusion import LinearFusion
from vpbench_attackers.lazy_informed import LazyInformed

SPY = """\
import pathlib
import vpbench

class Spy(vpbench.Encoder):
    def fit(self, training):
        speakers = [clip.utterance.speaker for clip in training.clips]
        (training.folder / "heard").write_text(" ".join(speakers))
    def load(self, folder):
        self.heard = (folder / "heard").read_text().split()
    def embed(self, clip):
        assert clip.utterance.speaker not in self.heard and "eval" not in "".join(self.heard)
        return clip.audio[4000:4016] + 0.01
"""


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def test_scores_are_the_cosine_with_the_mean_enrolment_and_its_s_norm():
    rng = np.random.default_rng(0)
    enrolments, trials = [rng.normal(size=(n, 6)) for n in (1, 3)], rng.normal(size=(4, 6))
    pairs = np.array([[1, 3], [0, 0], [1, 0]])
    expected = [cosine(enrolments[i].mean(axis=0), trials[j]) for i, j in pairs]
    assert np.allclose(LazyInformed(None).score(enrolments, trials, pairs), expected)

    attacker = LazyInformed(None, snorm=5)
    attacker.cohort = rng.normal(size=(30, 6))
    model = np.mean([vector / np.linalg.norm(vector) for vector in enrolments[1]], axis=0)
    tops = [sorted(cosine(side, c) for c in attacker.cohort)[-5:] for side in (model, trials[3])]
    normalised = np.mean([(cosine(model, trials[3]) - np.mean(t)) / np.std(t) for t in tops])
    assert attacker.score(enrolments, trials, pairs)[0] == pytest.approx(normalised, rel=1e-4)


def test_fusion_gains_from_good_members_and_ignores_a_useless_one():
    rng = np.random.default_rng(0)
    is_target = np.arange(20000) % 10 == 0
    scores, held_out = (
        rng.normal(is_target[:, None] * [2, 2, 0]) * [1, 100, 1000] for _ in range(2)
    )
    fused = LinearFusion().combine(scores, held_out, is_target)
    # Two independent unit Gaussians 2 apart join into one that is 2.83 apart.
    assert eer(fused[is_target], fused[~is_target]) == pytest.approx(0.0786, abs=0.01)


def test_held_out_trials_cross_chapters_and_cover_each_speaker_once(shared, tmp_path):
    document = read_document("libri-mini", shared / "corpora", Problems())
    train = load_corpus(document, tmp_path, Problems()).train
    folds = [held_out_trials(train, fold) for fold in range(FOLDS)]
    assert sorted(s for fold in folds for s in fold.speakers) == sorted({u.speaker for u in train})
    for fold in folds:
        enrolled, tried = (
            {(u.speaker, u.session) for u in side} for side in (fold.enrol, fold.trial)
        )
        assert tried and enrolled.isdisjoint(tried)


def test_speakers_with_one_utterance_do_not_bring_trials_within_a_session(tmp_path):
    train = [Utterance(f"lone{i}", f"lone{i}", tmp_path, "f", session="a") for i in range(80)]
    for speaker in map(str, range(8)):
        for i, session in enumerate("aaaaab"):
            train.append(Utterance(f"{speaker}-{i}", speaker, tmp_path, "f", session=session))
    for fold in range(FOLDS):
        assert [utterance.session for utterance in held_out_trials(train, fold).trial] == ["b"] * 2


def test_no_member_of_a_fusion_scores_a_speaker_that_it_was_fitted_on(project):
    project.write("spy.py", SPY)
    attackers = {
        "spy": {"use": "quick.py:Cosine", "encoder": "spy"},
        "fused": {"use": "fusion", "attackers": ["lazy", "spy"], "folds": 2},
    }
    results = project.extend(encoders={"spy": "spy.py:Spy"}, attackers=attackers).run()
    assert not results.failures
    fused, spy = (figure(results, "original", "unlink_eer", name) for name in ("fused", "spy"))
    assert fused < spy - 10


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("attackers"))
    brief = {"epochs": 2, "batch": 16, "chunk_seconds": 1.0}
    on_spectrum = {"encoder": "spectrum", "train": {"batch": 16}}
    project.extend(
        encoders={"tiny": {"use": "ecapa", "width": 8, "train": brief}},
        anonymizers={"mix": "quick.py:Mix", "hiss": "quick.py:hiss"},
        attackers={
            "lazy-tiny": {"use": "lazy-informed", "encoder": "tiny"},
            "semi": {"use": "semi-informed", "encoder": "spectrum", "copies": 2},
            "classifier": {"use": "target-classifier", **on_spectrum},
            "grl": {"use": "grl", "repeats": 3, **on_spectrum},
            "cleaned": {
                "use": "lazy-informed",
                "encoder": "spectrum",
                "purify": ["quantize", {"use": "restore", "steps": 20, "width": 8}],
            },
        },
    )
    todo = project.check()
    return project, todo, project.run()


def test_a_run_with_every_kind_of_attacker(run):
    project, _, results = run
    assert not results.failures
    record = json.loads((project.out / "run.json").read_text())
    trained = [name for name, facts in record["attackers"].items() if facts["trained"]]
    assert trained == ["semi", "classifier", "grl", "cleaned"]
    assert figure(results, "mix", "target_ver_chance", "grl") == 75
    assert figure(results, "mix", "target_probe_ver", "classifier") < 40
    assert len(read_rows(project.out / "training/mix/grl.csv")) == 3 * 21
    assert list(results.leaderboard.status) == ["ranked", "ranked", "control"]
    assert "not applicable, as it draws no targets: classifier, grl" in results.text("markdown")


def test_a_lazy_encoder_is_trained_once_for_all_systems(run):
    project, _, _ = run
    curves = {
        (project.out / f"training/{s}/lazy-tiny.csv").read_text() for s in ("original", "mix")
    }
    assert len(curves) == 1
    project.write("more.yaml", "extends: protocol.yaml\nanonymizers: {new: quick.py:halve}")
    lazy_only = [f"attackers.{name}=null" for name in ("semi", "classifier", "grl", "cleaned")]
    done = project.cli(
        "check", "more.yaml", *(word for key in lazy_only for word in ("--set", key))
    )
    (line,) = [line for line in done.stdout.splitlines() if line.startswith("new ")]
    assert "embed" in line and "fit" not in line


def test_repeats_give_the_spread_over_attacker_seeds_on_the_same_audio(run):
    _, todo, results = run
    seeds = [figure(results, "mix", f"unlink_eer_seed{n}", "grl") for n in (1, 2, 3)]
    assert len(set(seeds)) > 1
    assert figure(results, "mix", "unlink_eer", "grl") == pytest.approx(np.mean(seeds), abs=1e-5)
    assert figure(results, "mix", "unlink_eer_sd", "grl") == pytest.approx(
        np.std(seeds, ddof=1), abs=1e-5
    )
    assert todo["mix"]["anonymize"] == todo["hiss"]["anonymize"], "grl's three seeds add no audio"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["data.train=null"], "semi must be fitted, so it needs `data.train`"),
        (["anonymizers.mix=null"], "grl needs an anonymizer that draws target speakers"),
        (["data.train.split=trial"], "data.train and data.eval.small share speakers"),
        (["encoders.tiny.train.batch=64"], "fewer than one batch of 64"),
        (["encoders.tiny.train.epoch=1"], "unknown option 'epoch'. Did you mean 'epochs'"),
        (["attackers.f={use: fusion, attackers: [lazy, smei]}"], "Did you mean 'semi'"),
    ],
)
def test_an_attack_that_cannot_work_is_refused_before_work(run, settings, message):
    assert re.search(message, run[0].problems(set=settings))
