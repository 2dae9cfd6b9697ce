"""The benchmarks' own measuring. No test holds a time to a target."""

import json
import subprocess
import sys

import pytest
import reference_runs
from measure import Cost, alternate, call

import vpbench
from conftest import ROOT
from vpbench.export.commit import commit_of


def test_sides_take_turns_and_each_gets_its_median_and_its_highest_peak():
    costs = iter(Cost(*each) for each in [(1, 1), (10, 2), (9, 3), (20, 1), (2, 2), (60, 1)])
    assert alternate(3, costs.__next__, costs.__next__) == [Cost(2, 3), Cost(20, 2)]


def test_the_answer_is_that_of_the_median_turn():
    costs = iter([Cost(2, 1, "median"), Cost(1, 1, "fast"), Cost(9, 1, "slow")])
    assert alternate(3, costs.__next__) == [Cost(2, 1, "median")]


def test_the_peak_covers_the_processes_that_a_call_starts():
    holds = "import time; block = b'x' * 300_000_000; time.sleep(0.5); print(len(block))"
    cost = call(subprocess.check_output, [sys.executable, "-c", holds])
    assert int(cost.answer) == 300_000_000 and 0.3 < cost.peak < 0.4
    with pytest.raises(RuntimeError, match="invalid literal"):
        call(int, "x")


def test_the_command_prints_a_row_with_both_answers(shared):
    command = [sys.executable, ROOT / "benchmarks" / "speed.py", shared / "corpora"]
    done = subprocess.run([*command, "eer", "--rounds", "1"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    ours, theirs = done.stdout.splitlines()[-1].split("| EER ")[-1].strip(" |").split(" / ")
    assert ours == theirs and 14 < float(ours) < 18


@pytest.fixture
def rebuild(project, monkeypatch):
    """Rebuilds a results/ folder in the project, for protocols that are files there."""
    monkeypatch.chdir(project.with_few_utterances().folder)
    project.write("small", "extends: base.yaml")
    project.write("results/small/stale.txt", "")
    folders = project.folder, project.folder / "results", project.folder / "work"
    return lambda *names, commit=None: reference_runs.rebuild(
        names, *folders, commit or commit_of()
    )


@pytest.mark.skipif(not commit_of(), reason="needs a git checkout")
def test_a_reference_run_replaces_the_old_one_and_is_not_made_twice(project, rebuild):
    results = project.folder / "results"
    project.write("results/costs.csv", "protocol,minutes,peak_gb\nother,7.0,1.00\nsmall,99,99\n")
    rebuild("small")
    assert not (results / "small" / "stale.txt").exists()
    assert not vpbench.load_results(results / "small").failures
    _, other, small = (results / "costs.csv").read_text().splitlines()
    name, minutes, gigabytes = small.split(",")
    assert (other, name) == ("other,7.0,1.00", "small")
    assert float(minutes) < 10 and 0.05 < float(gigabytes) < 5

    (project.folder / "small").unlink()  # so that a second run would fail
    rebuild("small")


def test_reference_runs_stay_if_a_later_protocol_cannot_run_or_the_code_changes(project, rebuild):
    project.write("broken", "extends: base.yaml\ndata: {train: {manifest: absent.csv}}")
    with pytest.raises(SystemExit, match="broken cannot run"):
        rebuild("small", "broken", commit="0" * 40)
    assert not (project.folder / "work" / "small").exists()
    with pytest.raises(SystemExit, match="no longer"):
        rebuild("small", commit="0" * 40)
    assert [path.name for path in (project.folder / "results").rglob("*")] == ["small", "stale.txt"]


def test_the_cost_of_a_resumed_run_covers_all_its_parts(tmp_path):
    holds = "import time; block = b'x' * 300_000_000; time.sleep(1); raise SystemExit(3)"
    file = tmp_path / "cost.json"
    assert reference_runs.run_measured([sys.executable, "-c", holds], file) == 3
    first = json.loads(file.read_text())
    assert reference_runs.run_measured(["sleep", "0.5"], file) == 0
    both = json.loads(file.read_text())
    assert both["bytes"] == first["bytes"] > 3e8
    assert both["seconds"] >= first["seconds"] + 0.4 >= 1.3


def test_every_stored_run_is_rebuilt():
    stored = {folder.name for folder in (ROOT / "results").glob("*/")}
    bundled = {file.stem for file in (ROOT / "protocols").glob("*.yaml")}
    assert {"demo"} < stored <= set(reference_runs.PROTOCOLS) <= bundled


def test_the_reference_runs_come_from_one_commit():
    [commit] = {reference_runs.commit_of_run(folder) for folder in (ROOT / "results").glob("*/")}
    assert commit and not commit.endswith("+changes")
