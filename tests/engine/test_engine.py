"""Caching, resuming and failing, through whole runs."""

import json
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

from conftest import figure, read_rows
from vpbench import InputError
from vpbench.engine.store import Store
from vpbench.pipeline.tasks import speech

SYSTEMS = {"hiss": "quick.py:hiss", "mix": "quick.py:Mix"}
SLOW = """\
import pathlib, random, time
import numpy as np

def slow(audio):
    with pathlib.Path(__file__).with_name("calls").open("a") as calls:
        calls.write("x")
    time.sleep(0.02)
    return audio + np.random.randn(len(audio)) * random.random() / 50
"""


def full(project):
    trained = {"use": "quick.py:Centred", "encoder": "spectrum"}
    return project.extend(
        anonymizers=SYSTEMS, attackers={"t": trained}, utility={"snr": "quick.py:snr"}
    )


def test_results_depend_on_the_seed_and_not_on_jobs_hashing_or_shards(project, monkeypatch):
    full(project)

    def results(name, *arguments, **environment):
        options = ["--out", name, "--cache", f"cache-{name}", *arguments]
        assert project.cli("run", "protocol.yaml", *options, **environment).returncode == 0
        return (project.folder / name / "results.csv").read_text()

    first = results("a", "--jobs", 1, PYTHONHASHSEED="1")
    assert results("b", "--jobs", 2, PYTHONHASHSEED="2") == first
    assert results("c", "--jobs", 3, "--set", "seed=1") != first
    monkeypatch.setattr(speech, "GROUP_UTTERANCES", 5)
    assert (project.run().folder / "results.csv").read_text() == first


def test_a_killed_run_resumes_with_the_same_results_and_redoes_only_the_batch_in_flight(project):
    project.write("slow.py", SLOW)
    trained = {"use": "quick.py:Centred", "encoder": "spectrum", "copies": 2}
    project.extend(anonymizers={"slow": "slow.py:slow"}, attackers={"t": trained})
    calls = project.write("calls", "")
    expected = (project.run(cache=project.folder / "other").folder / "results.csv").read_text()
    needed = calls.stat().st_size
    calls.write_text("")
    process = project.start("run", "protocol.yaml", "--out", "killed", "--jobs", 1)
    while calls.stat().st_size < needed - 20:
        assert process.poll() is None
        time.sleep(0.005)
    process.kill()
    process.communicate(timeout=10)
    time.sleep(0.5)
    at_death = calls.stat().st_size
    time.sleep(0.3)
    assert calls.stat().st_size == at_death < needed, "a worker outlived the run"
    for file in sorted(project.cache.glob("work/*/scratch/*.flac"))[:1]:  # as a power cut may
        file.write_bytes(file.read_bytes()[:100])
    assert project.cli("run", "protocol.yaml", "--out", "killed").returncode == 0
    assert (project.folder / "killed" / "results.csv").read_text() == expected
    assert needed <= calls.stat().st_size <= needed + 2


def test_a_deleted_or_damaged_cache_file_is_made_again(project):
    expected = (full(project).run().folder / "results.csv").read_text()
    assert set(project.todo().values()) == {0}
    next(project.cache.rglob("log.json")).unlink()  # which only the report reads
    assert any(project.todo().values())
    files = sorted(path for path in project.cache.rglob("*") if path.is_file())
    rng = np.random.default_rng(0)
    for file in rng.choice(files, len(files) // 3, replace=False):
        size = file.stat().st_size
        [file.unlink, lambda f=file, n=size: f.write_bytes(b"1" * n)][rng.integers(2)]()
    assert any(project.todo().values())
    assert (project.run().folder / "results.csv").read_text() == expected


def test_an_unfinished_write_leaves_no_output_but_keeps_its_scratch(tmp_path):
    store = Store(tmp_path)
    with pytest.raises(KeyError), store.write("ab") as (folder, scratch):
        (folder / "half").touch()
        (scratch / "checkpoint").touch()
        raise KeyError
    assert not store.has("ab")
    with store.write("ab") as (folder, scratch):
        assert (list(folder.iterdir()), [f.name for f in scratch.iterdir()]) == ([], ["checkpoint"])
    assert store.has("ab")


def test_editing_a_plugin_or_what_it_imports_redoes_that_system_only(project):
    project.write("quiet.py", "def halve(audio):\n    return audio / 2\n")
    project.write(
        "outer.py", "def f(audio):\n    from inner import GAIN\n    return audio * GAIN\n"
    )
    project.write("inner.py", "GAIN = 0.5\n")
    systems = {"quiet": "quiet.py:halve", "outer": "outer.py:f"}
    project.extend(anonymizers=systems, utility={"snr": "quick.py:snr"})
    assert figure(project.run(), "quiet", "snr") == pytest.approx(6.02, abs=0.01)
    project.write("quiet.py", "def halve(audio):\n    return audio / 4\n")
    assert [name for name, todo in project.todo().items() if todo] == ["quiet"]
    assert figure(project.run(), "quiet", "snr") == pytest.approx(2.50, abs=0.01)
    project.write("inner.py", "GAIN = 0.9\n")
    assert [name for name, todo in project.todo().items() if todo] == ["outer"]
    assert figure(project.run(), "outer", "snr") == pytest.approx(20, abs=0.01)


def test_the_cache_follows_content_and_not_paths(project):
    project.write("gain.txt", "0.5")
    code = "from pathlib import Path\ndef f(x, file: Path):\n    return x * float(file.read_text())"
    project.write("g.py", code)
    project.extend(anonymizers={"g": {"use": "g.py:f", "file": "gain.txt"}}).run()
    shutil.move(project.folder / "gain.txt", project.folder / "moved.txt")
    project.extend(anonymizers={"g": {"use": "g.py:f", "file": "moved.txt"}})
    assert project.todo()["g"] == 0
    project.write("moved.txt", "0.6")
    assert project.todo()["g"] > 0


FAULTS = {
    "raises": ("raise KeyError('boom')", "KeyError: 'boom'"),
    "nan": ("return audio * float('nan')", "returned NaN"),
    "nothing": ("pass", "returned nothing"),
    "shape": ("return audio[None]", "of shape (1, "),
    "empty": ("return audio[:0]", "of shape (0,)"),
    "integers": ("return (audio * 32767).astype('int16')", "of type int16"),
    "exits": ("raise SystemExit(0)", "SystemExit"),
    "dies": ("import os; os.kill(os.getpid(), 9)", "its process died (Killed)"),
    "hangs": ("import time; time.sleep(600)", "no answer in 2 s"),
}


def test_a_faulty_plugin_fails_its_own_system_and_names_the_utterance(project):
    code = "".join(f"def {name}(audio):\n    {body}\n" for name, (body, _) in FAULTS.items())
    code += "import vpbench\nclass Unborn(vpbench.Anonymizer):\n    def __init__(self): 1 / 0\n"
    project.write("bad.py", code)
    systems = {name: {"use": f"bad.py:{name}", "timeout": 2} for name in FAULTS}
    project.extend(anonymizers=systems | {"unborn": "bad.py:Unborn", "good": "quick.py:halve"})
    done = project.cli("run", "protocol.yaml", "--out", "out")
    assert done.returncode == 1 and "Traceback" not in done.stderr
    rows = {row["system"]: row for row in read_rows(project.out / "leaderboard.csv")}
    for name, (_, message) in FAULTS.items():
        assert rows[name]["status"] == "unranked" and not rows[name]["privacy_eer"]
        assert message in rows[name]["flags"] and "utterance eval-f00-0" in rows[name]["flags"]
    assert "ZeroDivisionError" in rows["unborn"]["flags"]
    assert rows["good"]["rank"] == "1"
    assert "bad.py" in (project.out / "log.txt").read_text()


def test_a_failed_attack_or_metric_unranks_the_system(project):
    project.write(
        "j.py", "def loud(audio, original):\n    return 1.0 if audio.max() > 0.1 else float('nan')"
    )
    project.write("e.py", "def zeros(audio):\n    return audio[:8] * 0 + float(audio.max() < 0.95)")
    project.write(
        "s.py", "def faint(audio):\n    return audio / 50\ndef full(audio):\n    return audio * 50"
    )
    results = project.extend(
        anonymizers={"faint": "s.py:faint", "full": "s.py:full"},
        encoders={"zeros": "e.py:zeros"},
        attackers={"z": {"use": "quick.py:Cosine", "encoder": "zeros"}},
        utility={"loud": "j.py:loud"},
    ).run()
    assert "NaN or infinity for loud" in results.failures["faint"][0]
    assert "embedding of zeros" in results.failures["full"][0]
    assert list(results.leaderboard.status) == ["unranked", "unranked", "control"]
    assert figure(results, "faint", "unlink_eer", "lazy") < 50


def test_a_finished_run_starts_no_worker_and_imports_no_heavy_library(project):
    project.extend(anonymizers={"mcadams": "mcadams"}).run()
    script = (
        "import sys, vpbench.engine.pool; vpbench.engine.pool.Worker = None\n"
        "vpbench.run('protocol.yaml', cache='cache', out='out').text('latex')\n"
        "print([name for name in ('torch', 'numba', 'pandas', 'scipy') if name in sys.modules])"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=project.folder, capture_output=True)
    assert done.stdout.strip() == b"[]", done.stderr


def test_a_run_replaces_only_what_a_run_wrote(project):
    mine = project.write("out/results.csv", "mine")
    with pytest.raises(InputError, match="no run's folder"):
        project.run()
    assert mine.read_text() == "mine"
    mine.rename(project.out / "notes.txt")
    project.extend(anonymizers=SYSTEMS).run()
    project.run(only="mix")
    files = {
        str(path.relative_to(project.out)) for path in project.out.rglob("*") if path.is_file()
    }
    listed = json.loads((project.out / "run.json").read_text())["files"]
    assert files - {"log.txt"} == {*listed, "run.json", "notes.txt"}
    assert not any("hiss" in name for name in files)
