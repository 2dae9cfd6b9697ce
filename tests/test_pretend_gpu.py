"""Every built-in that uses torch, on the pretend GPU."""

import json
import threading

import numpy as np
import pytest
import torch

import test_builtin_revisions as revisions
import vpbench
from pretend_gpu import pretend_gpu
from test_builtin_revisions import inputs  # noqa: F401
from vpbench.plugins.contracts import Plugin
from vpbench_anonymizers.conversion.converter import Converter
from vpbench_anonymizers.gra import GRA
from vpbench_anonymizers.v_cloak import masking

#: Those that compute with NumPy or another library, whatever the device.
WITHOUT_TORCH = (
    "mcadams precomputed command fusion text harmonics prosody pesq stoi snr pitch-correlation "
    "aac average bandpass lowpass median mp3 noise onnx opus quantize resample"
)
KEYS = [key for key in revisions.BUILT_INS if key.split("/")[1] not in WITHOUT_TORCH.split()]
#: Those whose training runs in half precision on a GPU.
HALF = ["encoders/ecapa", "encoders/speechbrain", "encoders/ssl", "encoders/wavlm-ecapa"]


@pytest.fixture
def on_cuda(monkeypatch):
    monkeypatch.setattr(Plugin, "device", "cuda")
    monkeypatch.setattr(vpbench.Analysis, "device", "cuda")


@pytest.mark.parametrize("key", sorted(KEYS))
def test_a_built_in_gives_its_usual_output(key, inputs, whisper_tiny, tmp_path, on_cuda):  # noqa: F811
    stored = json.loads(revisions.STORED.read_text())[key]
    with pretend_gpu() as gpu:
        outputs = revisions.outputs_of(key, inputs, whisper_tiny, tmp_path)
    assert gpu.calls or key == "utility/fold-emotion"  # whose stand-in has no network
    revisions.guard(key, stored["revision"], outputs, stored)
    if key.startswith("encoders/"):
        assert not gpu.chosen, "it would move every rank of a training to one GPU"


@pytest.mark.parametrize("key", [*HALF, "attackers/grl"])
def test_a_training_in_half_precision(key, inputs, whisper_tiny, tmp_path, on_cuda):  # noqa: F811
    with pretend_gpu(half=True):
        outputs = revisions.outputs_of(key, inputs, whisper_tiny, tmp_path)
    assert all(np.isfinite(output["values"]).all() for output in outputs.values())
    assert outputs != json.loads(revisions.STORED.read_text())[key]["outputs"]


def test_it_catches_a_misplaced_tensor():
    with pretend_gpu():
        network = torch.nn.Linear(2, 2).to("cuda")
        output = network(torch.ones(1, 2, device="cuda"))
        assert output.device.type == "cuda" and output.detach().cpu().numpy().shape == (1, 2)
        with pytest.raises(RuntimeError, match="same device"):
            network(torch.ones(1, 2))
        with pytest.raises(RuntimeError, match="same device"):
            torch.ones(3)[output.argmax(dim=1)]
        with pytest.raises(TypeError, match="to numpy"):
            output.detach()[0].numpy()


def test_knn_vc_keeps_as_many_voices_as_half_the_gpu_holds(on_cuda):
    with pretend_gpu():
        assert revisions.BUILT_INS["anonymizers/knn-vc"]().voices.maxsize == 40 * 2**30


def test_a_converter_goes_on_converting_while_its_vocoder_works(on_cuda):
    all_converted = threading.Event()

    class Waiting(Converter):
        def convert(self, clip):
            if clip == 2:
                all_converted.set()
            return clip

        def vocode(self, converted):
            assert all_converted.wait(10)
            return -converted

    assert Waiting().batch_size > 2 and Waiting().anonymize_batch([0, 1, 2]) == [0, -1, -2]


def test_gra_takes_its_neighbours_in_one_batch_and_finds_the_same():
    method, batches = GRA(vpbench.Encoder(), steps=3), []

    def gradient(delta):
        batches.append(len(delta))
        return (1000 * delta).cos() - 0.1

    on_cpu = method.optimise(gradient, torch.zeros(1, 50), np.random.default_rng(0))
    batches.clear()
    with pretend_gpu():
        start = torch.zeros(1, 50, device="cuda")
        on_gpu = method.optimise(gradient, start, np.random.default_rng(0)).cpu()
    assert batches == [1, 20] * 3 and torch.allclose(on_gpu, on_cpu)


def test_maskers_are_spread_on_the_gpu():
    powers = 1e6 * torch.rand(3, 1025)
    with pretend_gpu() as gpu:
        found = masking.thresholds(powers.to("cuda"))
        assert found.is_cuda and gpu.calls > masking.MOST_MASKERS
        assert torch.equal(found.cpu(), masking.thresholds(powers))
