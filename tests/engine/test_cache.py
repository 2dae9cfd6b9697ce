"""The cache under pruning, a full disk, kills, and two runs at once."""

import os
import random
import re
import shutil
import subprocess
import sys
import time

import pytest

from conftest import ROOT
from vpbench.engine.store import RECEIPT

TRAINED = {"t": {"use": "quick.py:Centred", "encoder": "spectrum"}}
COUNTED = """\
import pathlib

def hiss(audio, rng):
    with pathlib.Path(__file__).with_name("calls").open("a") as calls:
        calls.write("x")
    return audio + rng.normal(0, 0.05, len(audio))
"""


def bytes_in(folder, pattern="*"):
    return sum(file.stat().st_size for file in folder.rglob(pattern) if file.is_file())


def megabytes(text, before):
    return float(re.search(rf"{before}.*?([\d.]+) MB", text)[1])


def test_check_and_info_tell_the_size_and_prune_takes_only_what_lay_unused(project):
    project.extend(anonymizers={"old": "quick.py:hiss", "new": "quick.py:hiss"}, attackers=TRAINED)
    guessed = megabytes(project.cli("check", "protocol.yaml").stderr, "estimate")
    expected = (project.run().folder / "results.csv").read_text()
    assert 0.3 < guessed * 1e6 / bytes_in(project.cache) < 3
    audio = megabytes(project.cli("cache", "info").stdout, "anonymize")
    assert audio == pytest.approx(bytes_in(project.cache, "*.flac") / 1e6, abs=0.1)
    mine = project.write("cache/tasks/ab/notes.txt", "mine")
    for file in [*project.cache.rglob(RECEIPT), mine]:
        os.utime(file, (time.time() - 31 * 86_400,) * 2)
    project.run(only="new")
    assert "Would remove" in project.cli("cache", "prune", "--dry-run").stdout
    assert not any(project.todo().values())
    freed = megabytes(project.cli("cache", "prune").stdout, "anonymize")
    assert freed == pytest.approx(audio / 2, abs=0.2)
    assert [name for name, todo in project.todo().items() if todo] == ["old"]
    assert (project.run().folder / "results.csv").read_text() == expected
    assert "Did you mean 'anonymize'" in project.cli("cache", "prune", "--stage", "anon1ze").stderr
    project.cli("cache", "prune", "--older-than", 0, "--stage", "anonymize")
    assert not bytes_in(project.cache, "*.flac") and not any(project.todo().values())
    assert mine.exists()


def test_a_full_disk_stops_the_run_with_its_cause_and_the_run_resumes(project):
    private = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*private, "true"]).returncode:
        pytest.skip("needs a mount namespace, for a small disk")
    project.extend(anonymizers={"hiss": "quick.py:hiss"}, attackers=TRAINED)
    expected = (project.run().folder / "results.csv").read_text()
    script = """
        mkdir small && mount -t tmpfs -o size=5m none small
        run() { "$0" -m vpbench run protocol.yaml --cache small --out resumed; echo "exit $?"; }
        run 2>&1
        mount -o remount,size=200m small
        run 2>&1
    """
    command = [*private, "bash", "-c", script, sys.executable]
    text = subprocess.run(command, cwd=project.folder, capture_output=True, text=True).stdout
    full, resumed = text.split("exit 1")
    assert "may not be enough" in full and "small is full" in full and "Traceback" not in text
    before, after = (int(re.search(r"(\d+) tasks to do", part)[1]) for part in (full, resumed))
    assert after < before and "exit 0" in resumed
    assert (project.folder / "resumed" / "results.csv").read_text() == expected


def test_two_runs_share_a_cache_and_do_each_task_once(project):
    project.write("counted.py", COUNTED)
    project.extend(anonymizers={"hiss": "counted.py:hiss"}, attackers=TRAINED)
    expected = (project.run(cache=project.folder / "alone").folder / "results.csv").read_text()
    needed = (project.folder / "calls").stat().st_size
    runs = {name: project.start("run", "protocol.yaml", "--out", name) for name in "ab"}
    for name, process in runs.items():
        assert process.wait(120) == 0, process.stderr.read()
        assert (project.folder / name / "results.csv").read_text() == expected
    assert (project.folder / "calls").stat().st_size == 2 * needed


@pytest.mark.parametrize("kills", [2, pytest.param(20, marks=pytest.mark.long)])
def test_runs_killed_at_random_moments_resume_to_the_same_results(project, kills):
    project.extend(anonymizers={"mix": "quick.py:Mix"}, attackers=TRAINED)
    if kills > 2:  # with built-in plugins, and trainings that write checkpoints
        shutil.copy(ROOT / "tests" / "sample_plugins" / "steady.py", project.folder)
        project.extend(
            encoders={"small": "steady.py:Small"},
            anonymizers={"mix": "quick.py:Mix", "mcadams": "mcadams"},
            attackers=TRAINED | {"grl": {"use": "grl", "encoder": "small", "purify": ["noise"]}},
            utility={"snr": "snr"},
        )

    def start(name):
        return project.start("run", "protocol.yaml", "--out", name, "--cache", f"{name}.cache")

    begun = time.monotonic()
    assert start("whole").wait(120) == 0
    seconds, rng = time.monotonic() - begun, random.Random(0)
    expected = (project.folder / "whole" / "results.csv").read_text()
    for i in range(kills):
        latest = seconds * (i + rng.random()) / kills
        while True:  # again and sooner, if it ended before the kill
            process = start(name := f"run-{i}-{latest:.3f}")
            time.sleep(latest)
            process.kill()
            if process.wait():
                break
            latest *= 0.8
        assert start(name).wait(120) == 0
        assert (project.folder / name / "results.csv").read_text() == expected
