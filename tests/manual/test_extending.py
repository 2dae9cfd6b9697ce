"""The examples of docs/extending work. One run has the plugins of all the pages."""

import json
import re

import numpy as np
import pytest
from ruamel.yaml import YAML

import vpbench
from conftest import ROOT, Project, figure, read_rows
from pages import blocks, shell, write_files

PAGES = sorted(ROOT.glob("docs/extending/*.md"))
WITH_PROTOCOLS = [page for page in PAGES if blocks(page, "yaml")]

# Stands in for the demo, under its names, with less speech and a quicker encoder.
SMALL_DEMO = """
data:
  train: {manifest: manifest.csv, split: train}
  targets: {manifest: manifest.csv, split: target}
  eval:
    synthetic:
      enrol: {manifest: manifest.csv, split: enrol}
      trial: {manifest: manifest.csv, split: trial}
encoders:
  stem: {use: whitened.py:WhitenedSpectrum}
anonymizers:
  mcadams: {use: mcadams}
  knn-vc: {use: knn-vc}
attackers:
  lazy: {use: lazy-informed, encoder: stem}
  semi: {use: semi-informed, encoder: stem}
"""


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("examples"))
    for page in PAGES:
        write_files(project, page)
    project.write("demo", SMALL_DEMO)
    return project


@pytest.fixture(scope="module")
def results(examples):
    """Attackers meet McAdams alone, or each of their trainings would run for every system."""
    merged = {"extends": "demo"}
    for page in WITH_PROTOCOLS:
        protocol = YAML(typ="safe").load(blocks(page, "yaml")[0])
        assert protocol.pop("extends") == "demo"
        for section, entries in protocol.items():
            merged.setdefault(section, {}).update(entries)
    examples.write("protocol.yaml", json.dumps(merged))
    results = examples.run(ranks=2, only=["mcadams"])
    assert not results.failures
    return results


def test_the_anonymizers(examples):
    shell(examples, blocks("docs/extending/anonymizers.md", "sh")[0] + "")
    results = vpbench.load_results(examples.folder / "runs" / "my-anonymizers")
    clear, hiss, tilt = (
        figure(results, system, "deid_eer", "lazy") for system in ("original", "hiss", "tilt")
    )
    print(results.text("markdown", "attacks"))
    assert tilt > clear + 10


def test_each_attacker_tells_clear_voices_apart(results):
    print(results.text("markdown", "attacks"), results.text("markdown"))
    attackers = set(results.figures.attacker) - {""}
    assert len(attackers) == 10
    for attacker in attackers:
        assert figure(results, "original", "unlink_eer", attacker) < 40, attacker
