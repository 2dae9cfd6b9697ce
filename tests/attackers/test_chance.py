"""Where there is nothing to find, no attacker of the standard suite finds anything."""

import csv

import numpy as np
import pytest

import vpbench
from conftest import DEMO, read_rows

pytestmark = pytest.mark.long

NO_TRACE = """\
import vpbench
from vpbench.testing import demo_clips

class Stranger(vpbench.Anonymizer):
    def anonymize(self, clip):
        strangers = demo_clips("target")
        return strangers[clip.rng.integers(len(strangers))].audio
"""
BASE = """\
suite: standard-1
data:
  train: {manifest: manifest.csv, split: train, first: 4}
  eval:
    demo:
      enrol: {manifest: manifest.csv, split: enrol, first: 2}
      trial: {manifest: manifest.csv, split: trial}
      pool: [2]
"""


def write_demo(project, rng=None):
    """With `rng`, the recordings of each split and gender are dealt out to other labels."""
    rows = read_rows(DEMO / "manifest.csv")
    for group in sorted({(row["split"], row["gender"]) for row in rows}):
        own = [row for row in rows if (row["split"], row["gender"]) == group]
        contents = [{"path": DEMO / row["path"], "text": row["text"]} for row in own]
        order = rng.permutation(len(own)) if rng else range(len(own))
        for row, i in zip(own, order, strict=True):
            row |= contents[i]
    with open(project.write("manifest.csv", ""), "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    project.write("base.yaml", BASE)


def assert_at_chance(results: vpbench.Results, system):
    """One 95% interval in twenty should miss, so each is allowed half its width again."""
    eers = results.metrics.query(
        "system == @system and metric in ('deid_eer', 'unlink_eer') and group in ('all', 'pool-2')"
    )
    assert not results.failures and len(eers) == 4 * eers.attacker.nunique() >= 44
    covers = (eers.low <= 50) & (eers.high >= 50)
    margin = (eers.high - eers.low) / 4
    assert ((eers.low - margin <= 50) & (eers.high + margin >= 50)).all(), eers[~covers]
    assert covers.mean() >= 0.9, eers[~covers]


def test_on_output_with_no_trace_of_the_speaker(project):
    write_demo(project)
    project.write("own.py", NO_TRACE)
    project.extend(anonymizers={"stranger": "own.py:Stranger"}, attackers={"text": None})
    assert_at_chance(project.run(), "stranger")


def test_with_shuffled_speaker_labels(project):
    write_demo(project, np.random.default_rng(0))
    assert_at_chance(project.extend().run(), "original")
