"""The examples of docs/extending work. All but the anonymizers share one run."""

import json
import re
import runpy

import numpy as np
import pytest
from pages import blocks, shell, write_files
from ruamel.yaml import YAML

import vpbench
from conftest import ROOT, Project, figure, read_rows
from vpbench.models import load_state
from vpbench.testing import demo_clips, make_training
from vpbench.training import Checkpoint

PAGES = sorted(ROOT.glob("docs/extending/*.md"))
ANONYMIZERS = ROOT / "docs/extending/anonymizers.md"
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
    """The anonymizers are left out, since every attacker would be trained on each of them."""
    merged = {"extends": "demo"}
    for page in WITH_PROTOCOLS:
        if page == ANONYMIZERS:
            continue
        protocol = YAML(typ="safe", pure=True).load(blocks(page, "yaml")[0])
        assert protocol.pop("extends") == "demo"
        for section, entries in protocol.items():
            merged.setdefault(section, {}).update(entries)
    examples.write("protocol.yaml", json.dumps(merged))
    results = examples.run()
    assert not results.failures
    return results


@pytest.fixture(scope="module")
def anonymized(examples):
    shell(examples, blocks(ANONYMIZERS, "sh")[0].strip() + " --device cpu")
    return examples.folder / "runs" / "my-anonymizers"


@pytest.mark.usefixtures("results")
@pytest.mark.parametrize("page", WITH_PROTOCOLS, ids=lambda page: page.stem)
def test_a_page_names_its_own_protocol_and_files_that_appear(page, examples, anonymized):
    name = blocks(page, "yaml")[0].split()[1].removesuffix(".yaml")
    (command,) = blocks(page, "sh")
    assert command.startswith(f"vpbench run {name}.yaml")
    assert f"`runs/{name}`" in page.read_text()
    files = re.findall(r"^\| `([\w./-]+\.(?:csv|md|html|json))` \|", page.read_text(), re.MULTILINE)
    assert files
    folder = anonymized if page == ANONYMIZERS else examples.out
    for file in files:
        assert (folder / file).is_file(), file


def test_the_converter_hides_speakers_and_faint_noise_does_not(anonymized):
    results = vpbench.load_results(anonymized)
    clear, hiss, tilt = (
        figure(results, system, "deid_eer", "lazy") for system in ("original", "hiss", "tilt")
    )
    assert abs(hiss - clear) < 1 and tilt > clear + 10


def test_each_attacker_tells_clear_voices_apart(results):
    attackers = set(results.figures.attacker) - {""}
    assert len(attackers) == 10
    for attacker in attackers:
        assert figure(results, "original", "unlink_eer", attacker) < 35, attacker


def test_the_metrics_find_no_change_in_clear_speech_and_some_after_mcadams(results):
    assert figure(results, "original", "length_change") == 0
    for metric, best in (("pauses_kept", 100), ("pause_correlation", 1)):
        assert figure(results, "original", metric) == pytest.approx(best)
        assert 0 < figure(results, "mcadams", metric) < best
    assert figure(results, "original", "peak") > figure(results, "original", "rms") > 0


def test_two_ranks_train_the_network_as_one_does(examples, results):
    (command,) = blocks("docs/extending/training.md", "sh")
    assert "--ranks 2" in command
    shell(examples, f"{command.strip()} --device cpu")
    folder = examples.folder / "runs" / "my-network"
    assert json.loads((folder / "run.json").read_text())["ranks"] == 2
    one, two = (
        [float(row["loss"]) for row in read_rows(run / "training/mcadams/classifier.csv")]
        for run in (examples.out, folder)
    )
    assert two == pytest.approx(one, rel=1e-2)
    assert np.mean(two[-10:]) < 0.8 * two[0]


def test_the_network_resumes_to_the_same_weights(examples, tmp_path, monkeypatch):
    attacker = runpy.run_path(examples.folder / "classifier.py")["Classifier"](steps=6, batch=4)
    clips, shares = demo_clips("train")[::20], []
    monkeypatch.setattr(Checkpoint, "is_due", True)

    def stop_halfway(share):
        if share >= 0.5:
            raise InterruptedError

    whole = make_training(clips, tmp_path / "whole")
    attacker.fit(whole)
    with pytest.raises(InterruptedError):
        attacker.fit(make_training(clips, tmp_path / "broken", progress=stop_halfway))
    resumed = make_training(clips, tmp_path / "broken", progress=shares.append)
    attacker.fit(resumed)
    assert len(shares) == 3
    np.testing.assert_equal(
        *(load_state(t.folder / "embedder.safetensors") for t in (whole, resumed))
    )


def test_the_example_tests_pass(examples):
    (command,) = blocks("docs/extending/testing.md", "sh")
    assert "3 passed" in shell(examples, command)
