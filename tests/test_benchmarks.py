"""The benchmarks' own measuring. No test holds a time to a target."""

import subprocess
import sys

import pytest
from measure import Cost, alternate, call

from conftest import ROOT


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
