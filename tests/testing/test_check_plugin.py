"""`vpbench plugin` and `vpbench schema`."""

import json
import os
import subprocess
import sys

import jsonschema
import pytest
from ruamel.yaml import YAML

import vpbench
from vpbench.cli.json_schema import protocol_schema
from vpbench.protocol.document import bundled_protocols

FAULTY = """
import numpy as np
import vpbench

generator = np.random.default_rng(0)

def stateful(audio):
    return audio + generator.normal(0, 0.01, len(audio))

def unseeded(audio, original):
    return np.random.default_rng().random()

def normalises(audio):
    return audio / np.abs(audio).max()

class Batched(vpbench.Anonymizer):
    batch_size = 8

    def anonymize_batch(self, clips):
        return [clip.audio / (1 + clips[0].utterance.seconds) for clip in clips]
"""


def test_a_new_plugin_installs_passes_its_test_and_runs(project):
    assert project.cli("plugin", "new", "my-voice").returncode == 0
    package, site = project.folder / "my-voice", project.folder / "site-packages"
    install = ["install", "-q", "--no-deps", "--no-build-isolation", "--target", site, package]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    tests = subprocess.run([sys.executable, "-m", "pytest"], cwd=package, capture_output=True)
    assert b"1 passed" in tests.stdout, tests.stdout
    light = [
        "utility=null",
        "encoders=null",
        "encoders.stem=quick.py:spectrum",
        "attackers.semi=null",
    ]
    settings = [word for setting in light for word in ("--set", setting)]
    done = project.cli("run", "my-voice/protocol.yaml", *settings, PYTHONPATH=str(site))
    assert done.returncode == 0 and "1  my-voice" in done.stdout, done.stderr
    before = os.listdir(project.folder)
    for name in ("my-voice", "../x", "numpy", "mcadams", "class"):
        assert project.cli("plugin", "new", name).returncode == 2
    assert os.listdir(project.folder) == before


@pytest.mark.parametrize(
    ("name", "kind", "error"),
    [
        ("stateful", None, "not deterministic: the results of anonymizing"),
        ("Batched", None, "not deterministic"),
        ("unseeded", "utility", "not deterministic: the results of measuring"),
        ("normalises", None, "utterance silence: ContractError: returned NaN"),
    ],
)
def test_a_broken_contract_is_found(project, name, kind, error):
    (found,) = vpbench.check_plugin(f"{project.write('faulty.py', FAULTY)}:{name}", kind=kind)
    assert error in found


def test_plugins_of_other_kinds_pass(project):
    done = project.cli(
        "plugin", "check", "quick.py:hiss", "--kind", "purifier", "--set", "level=0.01"
    )
    assert done.returncode == 0, done.stderr
    assert (
        "Did you mean 'level'"
        in project.cli("plugin", "check", "quick.py:hiss", "--set", "levl=1").stderr
    )


def test_the_schema_takes_the_bundled_protocols_and_finds_mistakes():
    schema = json.loads(json.dumps(protocol_schema()))
    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    for file in bundled_protocols().values():
        validator.validate(YAML(typ="safe", pure=True).load(file))
    validator.validate(
        {"anonymizers": {"a": "x.py:f", "b": {"use": "x.py:f", "any": 1}, "c": None}}
    )
    for wrong in (
        {"seeds": 1},
        {"data": {"train": {"kaldy": "x"}}},
        {"anonymizers": {"a": {"use": "mcadams", "alfa": 1}}},
        {"attackers": {"a": {"use": "grl", "train": {"epochs": "many"}}}},
    ):
        assert not validator.is_valid(wrong)
