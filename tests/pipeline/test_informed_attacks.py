"""Attackers that run the anonymizer, train on several systems, or have several utterances."""

import json
import runpy
import shutil

import numpy as np
import pytest

import vpbench
from conftest import Project, figure, read_rows
from vpbench.data.pooled_trials import pool_trials
from vpbench.data.trials import Trials
from vpbench.metrics.privacy.eer import eer

PLUGINS = """\
import json, pathlib
from dataclasses import dataclass
import numpy as np
import vpbench
from quick import Centred, Cosine, spectrum

HERE = pathlib.Path(__file__).parent

def flip(audio, rng):
    '''Mirrors the spectrum, which an attacker that runs the system does too, and signs the draw.'''
    audio = audio * np.resize([1, -1], len(audio))
    audio[0] = rng.integers(1, 2**14) / 2**15
    return audio

class Draws(vpbench.Attacker):
    knows = ()
    def embed(self, clip):
        return np.array([clip.audio[0], 1.0])
    def score(self, enrolments, trials, pairs):
        with (HERE / "draws").open("a") as file:
            print(json.dumps(np.concatenate(enrolments)[:, 0].tolist()), file=file)
        return super().score(enrolments, trials, pairs)

@dataclass
class Words(vpbench.Analysis):
    def features(self, audio):
        with (HERE / "analysed").open("a") as file:
            file.write("x")
        return np.array([ord(c) for c in f" {len(audio)} h\\u00e9 "], np.float32)

@dataclass
class Floor(Cosine):
    is_floor = True
    analyses = [Words()]
    def embed(self, clip):
        assert clip.transcript(self.analyses[0]) == f"{len(clip.audio)} h\\u00e9"
        return super().embed(clip)

@dataclass
class Joint(Centred):
    def fit(self, training):
        with (HERE / "fits").open("a") as file:
            pairs = {(clear.system, clip.system) for clear, clip in training.pairs()}
            assert all(a.utterance == b.utterance for a, b in training.pairs())
            print(json.dumps(sorted(pairs)), file=file)
        super().fit(training)

class First(Cosine):
    def pool(self, embeddings):
        return embeddings[0]
"""
COSINE = {"use": "quick.py:Cosine", "encoder": "spectrum"}


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.write("own.py", PLUGINS)
    return project


def test_an_attacker_enrols_its_own_copies_and_never_gets_the_defenders_draws(project):
    attackers = {
        "informed": COSINE | {"enrol_copies": 2},
        "draws": {"use": "own.py:Draws", "enrol_copies": 3},
        "both": {"use": "fusion", "attackers": ["informed", "lazy"], "folds": 1},
    }
    results = project.extend(anonymizers={"flip": "own.py:flip"}, attackers=attackers).run()
    assert not results.failures
    clear = figure(results, "original", "deid_eer", "lazy")
    assert figure(results, "original", "deid_eer", "informed") == clear
    assert figure(results, "flip", "deid_eer", "lazy") > clear + 15
    for attacker in ("informed", "both"):
        assert figure(results, "flip", "deid_eer", attacker) == pytest.approx(clear, abs=6)
    seen = [json.loads(line) for line in (project.folder / "draws").read_text().splitlines()]
    count = sum(row["split"] == "enrol" for row in project.rows)
    (own,) = (set(draws) for draws in seen if len(draws) == 3 * count)
    assert len(own) == 3 * count
    assert all(own.isdisjoint(draws) for draws in seen if len(draws) == count)


def test_audio_from_elsewhere_cannot_be_run_and_the_report_says_so(project):
    (project.folder / "theirs").mkdir()
    for row in project.rows:
        shutil.copy(row["path"], project.folder / "theirs" / f"{row['utterance']}.wav")
    systems = {"theirs": {"use": "precomputed", "folder": "theirs"}, "quiet": "quick.py:halve"}
    results = project.extend(anonymizers=systems, attackers={"lazy": {"enrol_copies": 2}}).run()
    flags = results.leaderboard.set_index("system")["flags"]
    assert "cannot be run, so lazy" in flags["theirs"] and "cannot be run" not in flags["quiet"]


def test_one_attacker_is_fitted_once_on_several_systems_also_under_only(project):
    systems = {"flip": "own.py:flip", "quiet": "quick.py:halve", "hiss": "quick.py:hiss"}
    joint = {"use": "own.py:Joint", "encoder": "spectrum", "train_systems": ["flip", "quiet"]}
    project.extend(anonymizers=systems, attackers={"joint": joint})
    results = project.run(only=["hiss", "quiet"])
    assert not results.failures and "flip" not in set(results.leaderboard.system)
    (fit,) = (project.folder / "fits").read_text().splitlines()
    assert json.loads(fit) == [["original", "flip"], ["original", "quiet"]]
    flags = results.leaderboard.set_index("system")["flags"]
    assert "no attacker was trained" in flags["hiss"] and "was trained" not in flags["quiet"]
    assert "flip + quiet" in results.text("markdown", "attacks")
    project.extend(anonymizers=systems | {"quiet": "own.py:flip"}, attackers={"joint": joint})
    other = project.run(only="hiss", out=project.folder / "other")
    with pytest.raises(vpbench.InputError, match="attackers 'joint' differ"):
        vpbench.load_results(results.folder, other.folder)
    assert "Did you mean 'flip'" in project.problems(set="attackers.joint.train_systems=[flop]")
    assert "has no effect" in project.problems(set="attackers.lazy.train_systems=[flip]")


def test_a_floor_is_shown_outside_the_ranking_and_attackers_share_an_analysis(project):
    floor = {"use": "own.py:Floor", "encoder": "spectrum"}
    attackers = {"floor": floor, "again": floor | {"repeats": 2}, "lazy": "own.py:Draws"}
    project.extend(anonymizers={"quiet": "quick.py:halve"}, attackers=attackers)
    results = project.run(set="attackers.lazy.encoder=null")
    assert not results.failures
    assert figure(results, "quiet", "deid_eer", "floor") < figure(
        results, "quiet", "deid_eer", "lazy"
    )
    assert set(results.leaderboard.attacker) == {"lazy"}
    assert "Outside the ranking, floor shows the floor" in results.text("markdown")
    count = sum(row["split"] in ("enrol", "trial") for row in project.rows)
    assert (project.folder / "analysed").stat().st_size == 2 * count


def test_pools_give_rows_a_table_and_a_curve_and_leave_the_ranking_alone(project):
    attackers = {
        "first": {"use": "own.py:First", "encoder": "spectrum"},
        "both": {"use": "fusion", "attackers": ["lazy", "first"], "folds": 1},
    }
    cell = {"system": "hiss", "metric": "privacy_eer", "intervals": True}
    table = cell | {"rows": [{"group": "all"}, {"group": "pool-2"}], "columns": [{"label": "EER"}]}
    systems = {"hiss": "quick.py:hiss"}
    project.extend(anonymizers=systems, attackers=attackers, tables={"mine": table})
    single = project.run(out=project.folder / "single")
    results = project.run(set="data.eval.small.pool=[3, 2]")
    assert results.text("csv") == single.text("csv") and "pools" not in single.table_names
    unpooled = results.metrics[~results.metrics.group.str.startswith("pool")]
    assert unpooled.reset_index(drop=True).equals(single.metrics)

    quick = runpy.run_path(str(project.folder / "quick.py"))
    vectors = {
        row["utterance"]: quick["spectrum"](vpbench.io.read_audio(row["path"]))
        for row in project.rows
    }
    sides = {
        split: tuple(
            vpbench.Utterance(row["utterance"], row["speaker"], row["path"], row["gender"])
            for row in sorted(project.rows, key=lambda row: row["utterance"])
            if row["split"] == split
        )
        for split in ("enrol", "trial")
    }
    groups = pool_trials(Trials(sides["enrol"], sides["trial"], "same-gender"), 2).groups
    for attacker, used in (("lazy", 2), ("first", 1)):
        scores = {True: [], False: []}
        for speaker, gender in {(u.speaker, u.gender) for u in sides["enrol"]}:
            model = np.mean([vectors[u.id] for u in sides["enrol"] if u.speaker == speaker], axis=0)
            for group in groups:
                heard = [sides["trial"][i] for i in group[:used]]
                if heard[0].gender == gender:
                    pooled = np.mean([vectors[u.id] for u in heard], axis=0)
                    cosine = model @ pooled / np.linalg.norm(model) / np.linalg.norm(pooled)
                    scores[heard[0].speaker == speaker].append(cosine)
        found = figure(results, "original", "unlink_eer", attacker, "pool-2")
        assert found == pytest.approx(100 * eer(scores[True], scores[False]), abs=1e-4)

    pools = {(r["system"], r["utterances"]): r for r in read_rows(project.out / "tables/pools.csv")}
    assert {size for _, size in pools} == {"1", "2", "3"}
    mine = read_rows(project.out / "tables/mine.csv")
    assert [(row["EER"], row["EER high"]) for row in mine] == [
        (pools["hiss", size]["privacy_eer"], pools["hiss", size]["high"]) for size in "12"
    ]
    assert "several utterances" in results.html()
    assert "small.pools.pdf" in [file.name for file in results.save_figures(project.folder / "f")]
    assert "the most that a speaker has is" in project.problems(set="data.eval.small.pool=[50]")


def test_a_group_holds_one_speaker_and_never_meets_its_own_recording():
    utterances = tuple(
        vpbench.Utterance(f"{speaker}{n}", speaker, None, sha256=f"{speaker}{n}")
        for speaker in "ab"
        for n in range(5)
    )
    every_pair = tuple((i, j) for i in range(10) for j in range(10) if i != j)
    pool = pool_trials(Trials(utterances, utterances, "pairs", every_pair), 2)
    members = [i for group in pool.groups for i in group]
    assert len(members) == len(set(members)) == 8
    assert all(len({utterances[i].speaker for i in group}) == 1 for group in pool.groups)
    assert len(pool.trials.listed) == 4 * 8
    assert all(model not in pool.groups[group] for model, group in pool.trials.listed)


def test_a_metric_is_fitted_on_the_original_training_speech(project):
    project.write(
        "metric.py",
        "import vpbench\n"
        "class Count(vpbench.UtilityMetric):\n"
        "    def fit(self, training):\n"
        "        assert {clip.system for clip in training.clips} == {'original'}\n"
        "        (training.folder / 'n').write_text(str(len(training.clips)))\n"
        "    def load(self, folder): self.n = int((folder / 'n').read_text())\n"
        "    def measure(self, clip, original): return {'count': self.n}\n",
    )
    project.extend(anonymizers={"quiet": "quick.py:halve"}, utility={"c": "metric.py:Count"})
    count = sum(row["split"] == "train" for row in project.rows)
    assert figure(project.run(), "quiet", "count") == count
    assert "needs `data.train`" in project.problems(set="data.train=null")
