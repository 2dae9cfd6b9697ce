"""What users stored with a release keeps opening. The files in formats/ never change."""

import numpy as np
import pytest
import torch

import vpbench
from conftest import ROOT, figure
from vpbench.models.state import load_weights
from vpbench.training.checkpoint import Checkpoint

FORMATS = ROOT / "tests" / "formats"


def test_a_protocol_of_version_1_with_every_key(project):
    project.write("protocol.yaml", (FORMATS / "1" / "protocol.yaml").read_text())
    project.write("ids.txt", "target-f00-00\ntarget-m00-00\n")
    assert list(project.check()) == ["original", "mcadams", "mix"]


def test_a_run_folder_of_format_1():
    results = vpbench.load_results(FORMATS / "1" / "run")
    assert list(results.leaderboard.system) == ["mcadams", "original"]
    assert figure(results, "original", "pesq_raw") == pytest.approx(4.5)
    assert "synthetic" in results.text("latex")


def test_weights_and_a_checkpoint_of_format_1():
    weights = load_weights(FORMATS / "1" / "weights.safetensors", torch.nn.Linear(2, 1), "cpu")
    network = torch.nn.Linear(2, 1)
    assert Checkpoint(FORMATS / "1", {"network": network}, "cpu").restore() == {"step": 7}
    for loaded in (weights, network):
        assert np.array_equal(loaded.weight.detach(), [[1, 2]])
