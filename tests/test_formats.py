"""What users stored with a release keeps opening. The files in formats/ never change."""

import gzip

import numpy as np
import pytest
import torch

import vpbench
from conftest import ROOT, clip_of, figure
from vpbench.models.weights import load_weights
from vpbench.pipeline.resolve.site_file import read_site
from vpbench.training.checkpoint import Checkpoint
from vpbench_anonymizers.batch_mean.method import BatchMean
from vpbench_anonymizers.v_cloak.method import VCloak

FORMATS = ROOT / "tests" / "formats"


def test_a_protocol_of_version_1_with_every_key(project):
    project.write("protocol.yaml", (FORMATS / "1" / "protocol.yaml").read_text())
    project.write("ids.txt", "target-f00-00\ntarget-m00-00\n")
    assert list(project.check()) == ["original", "mcadams", "mix"]


def test_a_site_file_of_version_1_with_every_key():
    site = read_site(FORMATS / "1" / "site.yaml")
    assert (site.cpu["time"], site.jobs, len(site.model_fields_set)) == ("4:00:00", 20, 8)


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


@pytest.mark.parametrize("method", [BatchMean, VCloak])
def test_a_generator_of_format_1_gives_the_audio_that_it_gave(method, tmp_path):
    packed = FORMATS / "1" / f"{method.method}.safetensors.gz"
    (tmp_path / "weights").write_bytes(gzip.decompress(packed.read_bytes()))
    anonymizer = method(weights=tmp_path / "weights")
    output = anonymizer.anonymize(clip_of(0.1 * np.sin(np.arange(800) ** 2 / 900), tmp_path))
    assert np.abs(output - np.load(FORMATS / "1" / f"{method.method}.npy")).max() < 2e-4
