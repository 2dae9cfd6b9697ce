"""The GPU path. All of these skip on a machine without a GPU."""

import numpy as np
import pytest
import torch

from conftest import demo_clips, figure, training_in
from vpbench import Recipe
from vpbench.engine.device import choose_device
from vpbench.plugins.contracts import unit
from vpbench_attackers.encoders.ecapa import ECAPA
from vpbench_attackers.encoders.ge2e import GE2E
from vpbench_attackers.encoders.whisper_stats import WhisperStats

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def test_the_gpu_is_chosen_automatically():
    assert choose_device("auto") == "cuda"


def test_features_agree_with_the_cpus(whisper_tiny, speech):
    for make in (GE2E, lambda: WhisperStats(whisper_tiny)):
        on_cpu, on_gpu = make(), make()
        on_gpu.device = "cuda"
        assert unit(on_cpu.features(speech)) @ unit(on_gpu.features(speech)) > 0.9999


def test_ecapa_learns_in_mixed_precision(tmp_path):
    encoder, log = ECAPA(width=64, train=Recipe(epochs=10, batch=32, chunk_seconds=1.0)), []
    encoder.device = "cuda"
    training = training_in(tmp_path, demo_clips("train"), log=lambda **row: log.append(row))
    encoder.fit(training)
    encoder.load(training.folder)
    assert log[-1]["source_ver"] < 50
    assert np.isfinite(encoder.embed(demo_clips("trial")[0])).all()


def test_a_whole_run(project):
    grl = {"use": "grl", "encoder": "e", "purify": [{"use": "restore", "steps": 50}]}
    results = project.extend(
        encoders={"e": {"use": "ecapa", "width": 16, "train": {"batch": 16, "epochs": 3}}},
        anonymizers={"mix": "quick.py:Mix"},
        attackers={"grl": grl},
        utility={"wer": {"use": "wer", "model": "tiny"}},
    ).run(device="cuda")
    assert not results.failures and figure(results, "original", "wer") < 30


def test_the_adversarial_anonymizers(project):
    learned = {"encoder": "e", "train": {"steps": 5, "batch": 4}, "purifiers": ["quantize"]}
    systems = {
        "batch-mean": {"use": "batch-mean", "pseudo_speakers": 2, **learned},
        "v-cloak": {"use": "v-cloak", "recogniser": "tiny", **learned},
        "mi-fgsm": {"use": "mi-fgsm", "encoder": "e", "targeted": True},
        "gra": {"use": "gra", "encoder": "e", "domain": "magnitude", "neighbours": 2},
    }
    project.extend(encoders={"e": "ge2e"}, anonymizers=systems, utility={"snr": "snr"})
    results = project.run(device="cuda")
    assert not results.failures and figure(results, "batch-mean", "snr") > 20
