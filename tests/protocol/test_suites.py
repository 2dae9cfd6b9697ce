"""`suite: NAME`, and what a verdict says without one."""

import json
from pathlib import Path

import pytest

from vpbench.problems import Problems
from vpbench.protocol import suites
from vpbench.protocol.loading import Changes, load_protocol
from vpbench.protocol.suites import complete_suite, read_suite

RELEASED = """lazy-stem lazy-ge2e semi-stem semi-ge2e semi-harmonics semi-whisper-head restored-stem
restored-ge2e fusion""".split()  # noqa: SIM905


def values_of(protocol, *settings):
    problems = Problems()
    values = load_protocol(protocol, Changes(settings), Path(), problems).document.values
    assert not problems
    return values


def test_libri_mini_has_the_standard_suite_and_its_released_names():
    values = values_of("libri-mini")
    assert complete_suite(values) == "standard-1" and set(RELEASED) <= set(values["attackers"])


@pytest.mark.parametrize(
    ("setting", "is_complete"),
    [
        ("attackers.mine={use: lazy-informed, encoder: stem}", True),
        ("attackers.semi-stem.timeout=5", True),
        ("attackers.semi-stem.snorm=0", False),
        ("encoders.stem.layer=3", False),
        ("attackers.lazy-stem=null", False),
        ("attackers=null", False),
    ],
)
def test_a_changed_suite_does_not_pass_for_the_standard_one(setting, is_complete):
    assert bool(complete_suite(values_of("libri-mini", setting))) == is_complete


def test_another_suite_takes_its_place_and_null_removes_it():
    values = values_of("libri-mini", "suite=quick-1")
    assert values["attackers"] == read_suite("quick-1")["attackers"]
    assert complete_suite(values) == "quick-1" and "batch-mean-opponent" in values["encoders"]
    assert not values_of("libri-mini", "suite=null")["attackers"]


def test_what_rests_on_a_removed_entry_of_the_suite_goes_with_it():
    attackers = values_of("libri-mini", "encoders.ge2e=null", "attackers.semi-stem=null")[
        "attackers"
    ]
    assert not any("ge2e" in name for name in attackers)
    assert set(attackers["fusion"]["attackers"]) <= set(attackers)


def test_errors_name_the_suite_line(project):
    assert "Did you mean 'standard-1'" in project.extend(suite="standard").problems()
    assert "protocol.yaml:2: stem must be fitted" in project.extend(suite="quick-1").problems(
        set="data.train=null"
    )


def test_a_verdict_is_marked_unless_of_the_standard_suite_within_genders(project, monkeypatch):
    project.extend(anonymizers={"quiet": "quick.py:halve"})
    mixed = project.run(set="data.eval.small.trials=all")
    assert "]†‡" in mixed.text("markdown") and "across genders" in mixed.leaderboard["flags"][0]
    assert "]† |" in project.run().text("markdown")
    own = {"encoders": {}, "attackers": {"own": {"use": "quick.py:Cosine", "encoder": "spectrum"}}}
    file = project.write("standard-1.yaml", json.dumps(own))
    monkeypatch.setattr(suites, "bundled_suites", lambda: {"standard-1": file})
    results = project.extend(anonymizers={"quiet": "quick.py:halve"}, suite="standard-1").run()
    assert "own" in set(results.metrics.attacker) and "†" not in results.text("markdown")
