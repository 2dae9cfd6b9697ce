"""The plugin contracts, used as an outside author would."""

import subprocess
import sys
from collections import defaultdict

import numpy as np
import pytest
import soundfile

import vpbench
from conftest import DEMO, figure, read_rows
from vpbench.data.audio import read_audio

FITTED = """\
from dataclasses import dataclass, field
import numpy as np
import vpbench

class Count(vpbench.Encoder):
    def features(self, audio):
        return np.ones(2)
    def fit(self, training):
        (training.folder / "n").write_text(str(len(training.clips)))
    def load(self, folder):
        self.n = int((folder / "n").read_text())

@dataclass
class Learned(vpbench.Anonymizer):
    encoder: vpbench.Encoder
    unused: list[int] = field(default_factory=list)
    batch_size = 4
    def fit(self, training):
        np.save(training.folder / "gain.npy", len(training.clips) / self.encoder.n)
    def load(self, folder):
        self.gain = float(np.load(folder / "gain.npy"))
    def anonymize_batch(self, clips):
        assert len(clips) <= 4 and self.unused == []
        return [clip.audio * self.gain for clip in clips]
"""


def test_a_plugin_from_a_separately_installed_package(project):
    project.write(
        "lab/lab_voice/__init__.py", "def invert(audio, gain=1):\n    return -gain * audio"
    )
    project.write(
        "lab/pyproject.toml",
        '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
        '[project]\nname = "lab-voice"\nversion = "1"\n'
        '[project.entry-points."vpbench.anonymizers"]\ninvert = "lab_voice:invert"\n',
    )
    site = project.folder / "site-packages"
    install = ["install", "-q", "--no-index", "--no-build-isolation", "--target", site, "./lab"]
    subprocess.run([sys.executable, "-m", "pip", *install], cwd=project.folder, check=True)
    project.extend(anonymizers={"i": {"use": "invert", "gain": 0.5}}, utility={"s": "quick.py:snr"})
    assert "invert" in project.cli("list", PYTHONPATH=str(site)).stdout
    assert project.cli("run", "protocol.yaml", "--out", "out", PYTHONPATH=str(site)).returncode == 0
    assert figure(vpbench.load_results(project.out), "i", "snr") == pytest.approx(-3.52, abs=0.01)


def test_two_folders_may_each_have_their_own_helper(project):
    for name, gain in (("a", 0.5), ("b", 0.9)):
        project.write(f"{name}/model.py", f"GAIN = {gain}")
        project.write(f"{name}/my anon.py", "import model\ndef f(x):\n    return x * model.GAIN")
    systems = {name: f"{name}/my anon.py:f" for name in "ab"}
    results = project.extend(anonymizers=systems, utility={"s": "quick.py:snr"}).run(jobs=1)
    assert [round(figure(results, name, "snr")) for name in "ab"] == [6, 20]


def test_namesakes_in_one_package_and_one_function_in_two_roles_stay_apart(project):
    project.write("lab/__init__.py", "from . import a, b")
    for name, gain in (("a", 0.5), ("b", 0.9)):
        project.write(f"lab/{name}.py", f"def f(audio):\n    return audio * {gain}")
    results = project.extend(
        anonymizers={name: f"lab.{name}:f" for name in "ab"},
        attackers={"lazy": {"purify": ["lab.a:f"]}},
        utility={"s": "quick.py:snr"},
    ).run(jobs=1)
    assert not results.failures
    assert [round(figure(results, name, "snr")) for name in "ab"] == [6, 20]
    assert project.extend(anonymizers={"a": "lab.b:f"}).todo()["a"] > 0


def test_an_anonymizer_is_fitted_on_data_fit_with_a_fitted_encoder(project):
    project.write("fitted.py", FITTED)
    project.extend(
        data={"fit": {"manifest": "manifest.csv", "split": "target"}},
        encoders={"count": "fitted:Count"},
        anonymizers={"l": {"use": "fitted:Learned", "encoder": "count"}},
        utility={"s": "quick.py:snr"},
    )
    # 16 utterances to fit on over 64 to train on is a gain of a quarter.
    assert figure(project.run(), "l", "snr") == pytest.approx(-20 * np.log10(0.75), abs=0.01)
    assert "needs `data.train`" in project.problems(set="data.train=null")
    source, output = DEMO / "eval-f00" / "00.ogg", project.folder / "o.flac"
    done = project.cli("anonymize", "l", source, output, "--protocol", "protocol.yaml")
    assert done.returncode == 0, done.stderr
    assert np.allclose(read_audio(output), read_audio(source) / 4, atol=1e-4)


def test_an_utterance_on_both_sides_is_anonymized_twice(project):
    both = {"eval": {"small": {"trial": {"split": "enrol"}}}}
    results = project.extend(data=both, anonymizers={"hiss": "quick.py:hiss"}).run()
    peaks = defaultdict(set)
    for row in read_rows(project.out / "utterances/hiss/small.csv"):
        peaks[row["utterance"]].add(row["peak"])
    assert {len(found) for found in peaks.values()} == {2}
    assert "18 recordings are in both" in results.text("markdown")


def test_target_policies(project):
    policies = {
        "random": {},
        "same": {"targets": "same-gender"},
        "opposite": {"targets": "opposite-gender"},
        "fixed": {"targets": "target-m01"},
        "speaker": {"level": "speaker"},
    }
    project.extend(
        anonymizers={name: {"use": "quick.py:Mix", **keys} for name, keys in policies.items()},
        attackers={"t": {"use": "quick.py:Centred", "encoder": "spectrum"}},
    ).run()
    rows = {name: read_rows(project.out / f"utterances/{name}/small.csv") for name in policies}

    def matches(name):
        return {row["target"][7] == row["gender"] for row in rows[name]}

    assert [matches(n) for n in ("random", "same", "opposite")] == [{True, False}, {True}, {False}]
    assert {row["target"] for row in rows["fixed"]} == {"target-m01"}
    draws = {(row["role"], row["speaker"], row["target"]) for row in rows["speaker"]}
    assert len(draws) == 12, "one target for each speaker and side"
    assert len({draw[1:] for draw in draws}) > 6, "the sides draw independently"
    (log,) = read_rows(project.out / "training/speaker/t.csv")
    assert int(log["pairs"]) > 2 * int(log["speakers"]), "training draws for each utterance"


def test_impossible_targets_are_refused(project):
    women = project.write("women.txt", "target-f00-00\ntarget-f01-00\n")
    project.extend(anonymizers={"m": {"use": "quick.py:Mix", "targets": "same-gender"}})
    assert "add `data.targets`" in project.problems(set="data.targets=null")
    assert "no target is same-gender for eval-m00" in project.problems(
        set=f"data.targets.only={women}"
    )
    assert "mean 'target-f00'" in project.problems(set="anonymizers.m.targets=targt-f00")


def export(project, splits):
    for row in project.rows:
        if row["split"] in splits:
            file = project.folder / "theirs" / row["split"] / f"{row['utterance']}.WAV"
            file.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(file, read_audio(row["path"]), 16000)
    trained = {"use": "quick.py:Centred", "encoder": "spectrum"}
    theirs = {"use": "precomputed", "folder": "theirs"}
    return project.extend(anonymizers={"theirs": theirs}, attackers={"t": trained})


def test_precomputed_copies_score_as_the_original_and_faults_are_listed(project):
    results = export(project, ("train", "enrol", "trial")).run()
    for attacker in ("lazy", "t"):
        theirs, clear = (figure(results, s, "unlink_eer", attacker) for s in ("theirs", "original"))
        assert theirs == pytest.approx(clear, abs=1)
    (project.folder / "theirs/trial/eval-m01-04.WAV").unlink()
    cut = project.folder / "theirs/enrol/eval-f00-00.WAV"
    cut.write_bytes(cut.read_bytes()[:9000])
    problems = project.problems()
    assert "no file for the trial utterance 'eval-m01-04'" in problems
    assert "eval-f00-00.WAV is truncated" in problems


def test_precomputed_audio_without_training_speech_is_unranked(project):
    results = export(project, ("enrol", "trial")).run()
    row = results.leaderboard.iloc[0]
    assert row.status == "unranked" and "did not face t" in row["flags"] and not results.failures
    both = project.problems(set="data.eval.small.trial.split=enrol")
    assert "would serve as both" in both


def test_anonymize_mirrors_a_folder_and_never_overwrites_its_input(project, speech):
    for name in ("in/a/x.flac", "in/y.wav"):
        (project.folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(project.folder / name, speech, 16000)
    assert project.cli("anonymize", "quick.py:halve", "in", "o").returncode == 0
    for name in ("o/a/x.wav", "o/y.wav"):
        assert np.allclose(read_audio(project.folder / name), speech / 2, atol=1e-4)
    for arguments in (["in", "in"], ["in/y.wav", "in"], ["in/y.wav", "y.mp3"], ["im", "o"]):
        done = project.cli("anonymize", "quick.py:halve", *arguments)
        assert done.returncode == 2 and "Traceback" not in done.stderr
    assert np.allclose(read_audio(project.folder / "in/y.wav"), speech, atol=1e-4)


def test_list_shows_plugins_and_options(project):
    listing = project.cli("list").stdout
    assert all(name in listing for name in ("mcadams", "grl", "ecapa", "opus", "wer", "libri-mini"))
    assert "broken" not in listing
    assert (
        "alpha: float | tuple[float, float], default [0.5, 0.9]"
        in project.cli("list", "mcadams").stdout
    )
    assert "level: float, default 0.05" in project.cli("list", "quick.py:hiss").stdout
    assert "Did you mean 'mcadams'" in project.cli("list", "mcadam").stderr


def test_every_public_name_exists():
    assert all(getattr(vpbench, name) is not None for name in vpbench.__all__)


ANALYSED = """
from dataclasses import dataclass
from pathlib import Path
import time
import numpy as np
import vpbench

@dataclass
class Level(vpbench.Analysis):
    power: int

    def features(self, audio):
        with open(Path(__file__).parent / "analysed.log", "a") as log:
            log.write(f"{self.power}\\n")
        time.sleep(0.01)
        return np.abs(audio).mean(keepdims=True) ** self.power

@dataclass
class Match(vpbench.Anonymizer):
    gain: float = 1.0
    power: int = 1

    converts = fits_on_targets = True

    def __post_init__(self):
        self.source_analyses = self.target_analyses = [Level(self.power)]

    def fit(self, training):
        assert not training.clips and training.targets

    def load(self, folder):
        pass

    def anonymize(self, clip):
        ours, theirs = (c.features(self.source_analyses[0]) for c in (clip, clip.target.clips[0]))
        return clip.audio * self.gain * theirs / ours
"""


def test_an_analysis_is_done_once_for_all_systems_and_counts_towards_their_speed(project):
    project.write("match.py", ANALYSED)
    system = {"use": "match.py:Match"}
    systems = {"a": system, "b": system | {"gain": 0.5, "targets": "same-gender"}}
    project.extend(anonymizers=systems | {"c": system | {"power": 2}}, data={"train": None})
    assert not project.run().failures
    count = sum(row["split"] != "train" for row in project.rows)
    assert (
        sorted((project.folder / "analysed.log").read_text().split())
        == ["1"] * count + ["2"] * count
    )
    speeds = [float(row["rtf"]) for row in read_rows(project.out / "timings.csv") if row["rtf"]]
    assert len(speeds) == 3 and min(speeds) > 0.001


def test_a_models_key_does_not_change_with_what_else_is_downloaded_of_it(project, monkeypatch):
    project.write("snapshot/config.json", "{}")
    monkeypatch.setattr(vpbench.Hub, "download", lambda *arguments: project.folder / "snapshot")
    project.write(
        "model.py",
        "from pathlib import Path\nfrom typing import Annotated\nfrom vpbench import Hub\n"
        "def f(audio, model: Annotated[Path, Hub(('config.json',))]): return audio",
    )
    project.extend(anonymizers={"a": {"use": "model.py:f", "model": "someone/model"}}).run()
    project.write("snapshot/vocab.json", "{}")
    assert project.todo()["a"] == 0
    project.write("snapshot/config.json", "[]")
    assert project.todo()["a"] > 0


def test_three_utterances_with_sixteen_workers_and_ids_that_climb(project):
    rows = [
        row
        for row in project.rows
        if row["utterance"] in ("eval-f00-00", "eval-f00-05", "eval-m00-05")
    ]
    lines = [f"../../{r['utterance']},{r['speaker']},{r['path']},{r['split']}" for r in rows]
    project.write("manifest.csv", "\n".join(["utterance,speaker,path,split", *lines]))
    project.extend(data={"train": None, "targets": None}, anonymizers={"../a": "quick.py:halve"})
    out = project.folder / "deep" / "down" / "out"
    assert not project.run(jobs=16, out=out, clips=2).failures
    assert all(file.is_relative_to(out) for file in (project.folder / "deep").rglob("*.*"))
