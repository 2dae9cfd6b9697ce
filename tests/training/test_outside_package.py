"""An attacker from a separately installed package trains its own network, as ours do."""

import ast
import subprocess
import sys
import time
from importlib import import_module

import numpy as np
import pytest

from conftest import ROOT, Project, read_rows
from vpbench.models import load_state

SOURCE = (ROOT / "tests" / "sample_plugins" / "lab_attack.py").read_text()
PYPROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "lab-attack"
version = "1"
[project.entry-points."vpbench.attackers"]
lab-classifier = "lab_attack:Classifier"
"""
STEPS, KILLED_IN = 40, 25


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("lab"))
    project.write("package/lab_attack/__init__.py", SOURCE)
    project.write("package/pyproject.toml", PYPROJECT)
    install = [
        "install",
        "-q",
        "--no-index",
        "--no-build-isolation",
        "--target",
        "site",
        "./package",
    ]
    subprocess.run([sys.executable, "-m", "pip", *install], cwd=project.folder, check=True)
    return project.extend(attackers={"lazy": None, "lab": {"use": "lab-classifier"}})


class Run:
    """A run of the lab's protocol with its own cache, which can be started more than once."""

    def __init__(self, project, name, ranks=1):
        self.project, self.ranks = project, ranks
        self.folder = project.folder / name
        self.folder.mkdir()

    def start(self, **environment):
        return self.project.start(
            *("run", "protocol.yaml", "--out", self.folder / "out", "--device", "cpu"),
            *("--jobs", self.ranks, "--ranks", self.ranks),
            PYTHONPATH=str(self.project.folder / "site"),
            VPBENCH_CACHE=str(self.folder / "cache"),
            LAB_STEPS=str(self.folder / "steps"),
            **environment,
        )

    def finish(self):
        process = self.start()
        output = process.communicate(timeout=300)
        assert process.returncode == 0, output

    def start_and_kill(self):
        process = self.start(LAB_STALL=str(KILLED_IN))
        while any(len(self.batch_sizes(rank)) < KILLED_IN for rank in range(self.ranks)):
            assert process.poll() is None, process.communicate()
            time.sleep(0.05)
        process.kill()
        process.communicate(timeout=10)

    def batch_sizes(self, rank=0):
        file = self.folder / f"steps-{rank}"
        if not file.exists():
            return []
        return [int(line) for line in file.read_text().splitlines()]

    def weights(self):
        (file,) = self.folder.glob("cache/tasks/*/*/state/embedder.safetensors")
        return np.concatenate([array.ravel() for _, array in sorted(load_state(file).items())])

    def losses(self):
        (file,) = self.folder.glob("out/training/original/*.csv")
        return [float(row["loss"]) for row in read_rows(file)]

    def results(self):
        return (self.folder / "out" / "results.csv").read_text()


@pytest.fixture(scope="module")
def whole(lab):
    run = Run(lab, "whole")
    run.finish()
    return run


def test_it_imports_only_public_names():
    imports = [node for node in ast.walk(ast.parse(SOURCE)) if isinstance(node, ast.ImportFrom)]
    ours = {node.module: node.names for node in imports if node.module.startswith("vpbench")}
    assert set(ours) == {"vpbench.dsp", "vpbench.models", "vpbench.training"}
    for module, names in ours.items():
        assert {alias.name for alias in names} <= set(import_module(module).__all__)


def test_it_learns(whole):
    assert whole.batch_sizes() == [9] * STEPS
    assert np.mean(whole.losses()[-5:]) < 0.75 * np.mean(whole.losses()[:5])


def test_a_killed_run_repeats_one_step_and_ends_with_the_same_result(lab, whole):
    run = Run(lab, "killed")
    run.start_and_kill()
    run.finish()
    assert len(run.batch_sizes()) == STEPS + 1
    assert np.array_equal(run.weights(), whole.weights())
    assert run.losses() == whole.losses()
    assert run.results() == whole.results()


def test_two_processes_share_each_batch_resume_and_train_as_one_does(lab, whole):
    run = Run(lab, "two", ranks=2)
    run.start_and_kill()
    run.finish()
    assert run.batch_sizes(0) == [4] * (STEPS + 1)
    assert run.batch_sizes(1) == [5] * (STEPS + 1)
    assert run.losses() == pytest.approx(whole.losses(), rel=1e-3)
    assert np.linalg.norm(run.weights() - whole.weights()) < 1e-3 * np.linalg.norm(whole.weights())
