"""What must leave every equal error rate (EER) as it was, and the seeds that must not."""

import csv

import numpy as np
import pytest
import soundfile

from conftest import Project, figure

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


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return eers(Project(tmp_path_factory.mktemp("plain")))


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.long) for n in (1, 2, 3))])
def test_the_order_of_rows_the_names_of_files_and_the_level_change_no_eer(project, plain, seed):
    rng = np.random.default_rng(seed)
    rows = []
    for i in rng.permutation(len(project.rows)):
        row, name = project.rows[i], f"{rng.bytes(4).hex()} é.wav"
        audio, rate = soundfile.read(row["path"], dtype="float32")
        soundfile.write(project.folder / name, audio * rng.uniform(0.1, 1), rate, "FLOAT")
        rows.append(row | {"path": name})
    with open(project.folder / "manifest.csv", "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rng.permutation(list(rows[0])).tolist())
        writer.writeheader()
        writer.writerows(rows)
    found = eers(project)
    assert len(plain) == 48 and found.keys() == plain.keys()
    for names, value in plain.items():
        # McAdams rounds otherwise at another level, which can flip whether a frame is voiced.
        slack = 2 if names[:2] == ("mcadams", "prosody") else 0
        assert found[names] == pytest.approx(value, abs=slack), names


def test_the_draws_of_attackers_and_metrics_follow_the_seeds(project):
    project.write("guesses.py", GUESSES)
    attackers = {"lazy": None, "guess": {"use": "guesses.py:Guesser", "repeats": 3}}
    project.extend(attackers=attackers, utility={"draw": "guesses.py:Draw"})
    first, second = project.run(), project.run(set="seed=1", out=project.folder / "second")
    assert figure(first, "original", "unlink_eer_sd", "guess") > 1
    for names in (("draw",), ("unlink_cllr", "guess")):
        assert figure(first, "original", *names) != figure(second, "original", *names)
