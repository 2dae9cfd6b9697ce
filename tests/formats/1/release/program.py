"""A program written against release 6c244b9. It uses each public name, argument and flag.

Run it in a copy of this folder.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile

import vpbench


def command(*words, status=0):
    done = subprocess.run([sys.executable, "-m", "vpbench", *words], capture_output=True, text=True)
    assert done.returncode == status, (words, done.stderr)
    return done.stdout + done.stderr


NAMES = """SAMPLE_RATE Analysis Anonymizer Attacker Audio Clip Data Encoder Fusion Hub InputError
Missing NeuralEncoder Purifier Ratio Recipe Results Target Training UtilityMetric Utterance
anonymize check check_plugin load_results run score"""
assert set(NAMES.split()) <= set(vpbench.__all__) and vpbench.__version__

common = {"data": ".", "cache": "cache", "set": "seed=1", "device": "cpu", "jobs": 1}
common |= {"allow_commands": True, "quiet": True}
where = {"only": ["mix", "quiet"], "executor": "local", "site": None, "ranks": 1}
assert list(vpbench.check("program.yaml", **common, **where)) == ["original", "mix", "quiet"]
results = vpbench.run("program.yaml", out="out", clips=1, **common, **where)
assert isinstance(results, vpbench.Results) and not results.failures
assert results.folder == Path("out") and results.table_names == ["leaderboard", "attacks"]
columns = "system dataset attacker metric group value low high n"
assert list(results.figures.columns) == columns.split()
assert {"system", "rank", "status", "privacy_eer", "flags"} <= set(results.leaderboard.columns)
shown = results.showing(rows=["mix"], columns=["privacy"], decimals=2, intervals=True, bands=[10])
assert all("mix" in shown.text(form, "leaderboard") for form in ("csv", "latex", "markdown"))
assert "p" in results.compare("mix", "quiet") and "audio" in results.html(clips=True)
assert results.save_figures("figures")
assert len(vpbench.load_results("out", "out").figures) == len(results.figures)

soundfile.write("in.wav", 0.1 * np.sin(np.arange(vpbench.SAMPLE_RATE) / 9), vpbench.SAMPLE_RATE)
written = vpbench.anonymize("mix", "in.wav", "mix.wav", protocol="program.yaml", **common)
assert written == [Path("mix.wav")]
assert vpbench.check_plugin("lab.py:halve", kind="anonymizer", set=(), device="cpu") == []
Path("scores.txt").write_text("a a1 2\na b1 1\n")
Path("trials.txt").write_text("a a1 target\na b1 nontarget\n")
assert vpbench.score("scores.txt", trials="trials.txt")["eer"] == 0
try:
    vpbench.check("program.yaml", set="seed=no", cache="cache", quiet=True)
except vpbench.InputError as error:
    assert "seed" in error.problems[0].message and error.problems[0].place.file
else:
    raise AssertionError("a bad seed was accepted")

utterance = vpbench.Utterance("u", "s", Path("in.wav"), "f", "text", "session", 1.0, "")
clip = vpbench.Clip(utterance, "trial", vpbench.Target("t", "m", ()))
assert len(clip.audio) == vpbench.SAMPLE_RATE and clip.rng.random() < 1
assert vpbench.Training([clip], Path(), Path(), 0, (), ()).clips == [clip]
assert vpbench.Data(train=(), fit=(), targets=(), enrol=(), trial=[utterance]).trial

flags = "--data . --cache cache --set seed=1 --device cpu --jobs 1 --allow-commands".split()
more = "--only mix --executor local --ranks 1".split()
assert "valid" in command("check", "program.yaml", *flags, *more)
assert "mix" in command("run", "program.yaml", "--out", "again", "--clips", "1", *flags, *more)
for name in ("run", "check"):
    assert "--executor slurm" in command(name, "program.yaml", *flags, "--site", "x", status=2)
command("anonymize", "quiet", "in.wav", "quiet.wav", "--protocol", "program.yaml", *flags)
table = "--rows mix,quiet --columns privacy,energy --decimals 2 --intervals --format csv"
assert "energy" in command("report", "out", "again", *table.split())
assert "Band" in command("report", "out", "--bands", "10,20", "--no-intervals")
assert "cleaned" in command("report", "out", "--table", "attacks", "--format", "markdown")
assert "tabular" in command("report", "out", "--compare", "mix", "quiet", "--format", "latex")
assert "<html" in command("report", "out", "--format", "html", "--clips", "--figures", "drawn")
assert json.loads(command("score", "scores.txt", "--trials", "trials.txt", "--json"))["eer"] == 0
assert "mcadams" in command("list") and "alpha" in command("list", "mcadams")
assert "anonymizers" in command("schema") and "vpbench" in command("--version")
command("plugin", "new", "mine")
wrong = "plugin check lab.py:halve --kind anonymizer --set gain=1 --device cpu"
assert "gain" in command(*wrong.split(), status=2)
wrong = "data fetch librispeech no-such-subset --data . --mirror nowhere"
assert "no subset" in command(*wrong.split(), status=2)
assert "anonymize" in command("cache", "info", "--cache", "cache")
prune = "cache prune --cache cache --older-than 0 --stage anonymize --dry-run"
assert "Would remove" in command(*prune.split())
