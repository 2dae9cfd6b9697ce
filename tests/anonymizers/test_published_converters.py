"""The loaders of published weights, on random ones in the published layouts."""

import numpy as np
import pytest
import torch
import transformers
from torch.nn import functional
from torchaudio.functional import loudness

import vpbench
from conftest import demo_clips, read_rows, training_in
from stand_ins import SAToolkitModel, hifigan_layout, save_hifigan, save_wavlm
from vpbench_anonymizers.conversion import hifigan
from vpbench_anonymizers.knn_vc import KNNVC
from vpbench_anonymizers.private_knn_vc import PrivateKNNVC


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return save_hifigan(tmp_path_factory.mktemp("vocoder") / hifigan.PUBLISHED)


@pytest.fixture(scope="module")
def wavlm(tmp_path_factory):
    return save_wavlm(tmp_path_factory.mktemp("wavlm"))


def test_the_vocoder_agrees_with_transformers_and_has_the_published_size(checkpoint, monkeypatch):
    ours = hifigan.load_hifigan(checkpoint.parent)
    assert sum(parameter.numel() for parameter in ours.parameters()) == 16_523_393
    config = transformers.SpeechT5HifiGanConfig(
        model_in_dim=512,
        upsample_rates=[10, 8, 2, 2],
        upsample_kernel_sizes=[20, 16, 4, 4],
        normalize_before=False,
    )
    reference, weights = transformers.SpeechT5HifiGan(config), torch.load(checkpoint)["generator"]
    with torch.no_grad():
        for name in hifigan_layout():
            layer = reference.get_submodule(name.replace("ups", "upsampler"))
            direction, length = (weights[f"{name}.weight_{part}"] for part in "vg")
            layer.weight.copy_(torch._weight_norm(direction, length, 0))
            layer.bias.copy_(weights[f"{name}.bias"])
        frames = torch.randn(60, 1024)
        expected = reference(
            functional.linear(frames, weights["lin_pre.weight"], weights["lin_pre.bias"])
        )
    assert expected.std() > 0.01 and torch.allclose(ours(frames), expected, atol=1e-4)
    monkeypatch.setattr(hifigan, "PIECE", 25)
    output = torch.from_numpy(ours.speak(frames.numpy()))
    assert loudness(output[None], 16000) == pytest.approx(-16, abs=0.1)
    assert torch.allclose(output / output.std(), expected / expected.std(), atol=1e-3)


@pytest.mark.parametrize("method", [KNNVC, PrivateKNNVC])
def test_wavlm_with_the_vocoder_converts(method, wavlm, checkpoint, tmp_path):
    converter = method(wavlm, (2,), vocoder=checkpoint)
    target = vpbench.Target("t", "f", demo_clips("target")[:2])
    clip = vpbench.Clip(demo_clips("trial")[0].utterance, target=target)
    reference = transformers.WavLMModel.from_pretrained(wavlm)
    hidden = reference(torch.from_numpy(clip.audio)[None], output_hidden_states=True).hidden_states
    assert torch.allclose(converter.frames(clip), hidden[2][0], atol=0.01)
    if converter.learns:
        converter.fit(training := training_in(tmp_path, [], targets=[target]))
        converter.load(training.folder)
    output = converter.anonymize(clip)
    assert np.isfinite(output).all() and 0.7 < len(output) / len(clip.audio) < 1.5


def test_a_torchscript_model_converts_to_the_drawn_target(project):
    speakers = sorted({row["speaker"] for row in project.rows if row["split"] == "target"})
    torch.jit.script(SAToolkitModel(speakers)).save(project.folder / "final.jit")
    system = {"use": "asr-bn-published", "weights": "final.jit"}
    project.extend(anonymizers={"b5": system, "last": system | {"targets": speakers[-1]}})
    assert not project.run().failures
    drawn, last = (read_rows(project.out / "utterances" / s / "small.csv") for s in ("b5", "last"))
    assert {row["target"] for row in drawn} == set(speakers)
    for one, other in zip(drawn, last, strict=True):
        ratio = (1 + len(speakers)) / (2 + speakers.index(one["target"]))
        assert float(one["peak"]) / float(other["peak"]) == pytest.approx(ratio, rel=0.01)


def test_every_error_is_reported_before_work(project, wavlm, checkpoint, whisper_tiny):
    torch.jit.script(SAToolkitModel(["6081"])).save(project.folder / "other.jit")
    project.write("text.pt", "<html>")
    project.write("short.txt", "target-f00-00\n")
    large = {"use": "knn-vc", "model": str(wavlm), "layers": [2]}
    systems = {
        "other-voices": {"use": "asr-bn-published", "weights": "other.jit"},
        "no-script": {"use": "asr-bn-published", "weights": "text.pt"},
        "no-checkpoint": large | {"vocoder": "text.pt"},
        "absent": large | {"vocoder": "absent.pt"},
        "narrow": large | {"model": str(whisper_tiny), "vocoder": str(checkpoint)},
        "deep": large | {"layers": [9]},
    }
    message = project.extend(anonymizers=systems).problems()
    for part in (
        "no voice for",
        "no TorchScript model",
        "not kNN-VC's HiFi-GAN",
        "absent.pt",
        "one layer of width 1024",
        "layer 9",
    ):
        assert part in message
    project.extend(anonymizers={"a": large}, data={"targets": {"only": "short.txt"}})
    assert "needs 10 s of speech" in project.problems()


SATOOLS = """\
import torch
from stand_ins import SAToolkitModel

def load_model(file):
    return SAToolkitModel(torch.load(file)["speakers"])
"""


def test_plain_weights_are_loaded_by_the_toolkits_own_package(project, monkeypatch):
    """The stand-in for satools has only the function that its makers load final.pt with."""
    speakers = sorted({row["speaker"] for row in project.rows if row["split"] == "target"})
    torch.save({"speakers": speakers}, project.folder / "final.pt")
    project.extend(anonymizers={"b5": {"use": "asr-bn-published", "weights": "final.pt"}})
    assert "needs the package satools" in project.problems()
    project.write("packages/satools/infer_helper.py", SATOOLS)
    monkeypatch.syspath_prepend(project.folder / "packages")
    assert not project.run().failures
