"""What must leave every equal error rate (EER) as it was, and the seeds that must not."""

import csv

import numpy as np
import pytest
import soundfile

from conftest import Project, figure, read_rows
from vpbench.run_folder.paths import path_of

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in (1, 2, 3))]
GUESSES = """\
import vpbench

class Guesser(vpbench.Attacker):
    def embed(self, clip):
        return clip.rng.normal(size=4)

class Draw(vpbench.UtilityMetric):
    def measure(self, clip, original):
        return {"draw": clip.rng.random()}
"""


def eers(project):
    project.extend(
        encoders={"stem": {"use": "whisper-stats", "model": "tiny"}, "prosody": "prosody"},
        anonymizers={"mcadams": "mcadams"},
        attackers={
            "stem": {"use": "semi-informed", "encoder": "stem", "enrol_copies": 1},
            "prosody": {"use": "semi-informed", "encoder": "prosody"},
        },
    )
    figures = project.run().figures
    figures = figures[figures.metric.isin(["deid_eer", "unlink_eer"])]
    return figures.set_index(["system", "attacker", "metric", "group"]).value.to_dict()


def scores(project, system, attacker, condition):
    rows = read_rows(project.out / path_of("scores", system, "small", attacker, condition))
    rows.sort(key=lambda row: (row["enrol"], row["trial"]))
    return np.array([float(row["score"]) for row in rows])


def save_again(project, seed, lowest_gain):
    """Gives the corpus other file names, another order of rows and columns, and random gains."""
    rng = np.random.default_rng(seed)
    rows = []
    for i in rng.permutation(len(project.rows)):
        row, name = project.rows[i], f"{rng.bytes(4).hex()} é.wav"
        audio, rate = soundfile.read(row["path"], dtype="float32")
        soundfile.write(project.folder / name, audio * rng.uniform(lowest_gain, 1), rate, "FLOAT")
        rows.append(row | {"path": name})
    with open(project.folder / "manifest.csv", "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rng.permutation(list(rows[0])).tolist())
        writer.writeheader()
        writer.writerows(rows)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("plain"))


@pytest.fixture(scope="module")
def plain_eers(plain):
    found = eers(plain)
    assert len(found) == 48
    return found


@pytest.mark.parametrize("seed", SEEDS)
def test_the_order_of_rows_and_the_names_of_files_change_no_eer(project, plain_eers, seed):
    save_again(project, seed, lowest_gain=1)
    assert eers(project) == plain_eers


@pytest.mark.parametrize("seed", SEEDS)
def test_the_level_changes_scores_only_by_rounding(project, plain, plain_eers, seed):
    save_again(project, seed, lowest_gain=0.1)
    found = eers(project)
    assert found.keys() == plain_eers.keys()
    for names, value in plain_eers.items():
        if names[0] == "original":
            assert found[names] == value, names
    # McAdams's output rounds otherwise at another level. That can swap two close scores, and one
    # trial is worth up to 7 points of EER here, so the scores are compared. It can also flip
    # whether a frame is voiced, which `prosody` hears.
    for attacker, limit in (("lazy", 0.01), ("stem", 0.01), ("prosody", 0.15)):
        for condition in ("deid", "unlink"):
            before = scores(plain, "mcadams", attacker, condition)
            change = scores(project, "mcadams", attacker, condition) - before
            assert np.sqrt(np.mean(change**2)) < limit * before.std(), (attacker, condition)


def test_the_draws_of_attackers_and_metrics_follow_the_seeds(project):
    project.write("guesses.py", GUESSES)
    attackers = {"lazy": None, "guess": {"use": "guesses.py:Guesser", "repeats": 3}}
    project.extend(attackers=attackers, utility={"draw": "guesses.py:Draw"})
    first, second = project.run(), project.run(set="seed=1", out=project.folder / "second")
    assert figure(first, "original", "unlink_eer_sd", "guess") > 1
    for names in (("draw",), ("unlink_cllr", "guess")):
        assert figure(first, "original", *names) != figure(second, "original", *names)
