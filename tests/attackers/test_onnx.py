"""The `onnx` encoder, on exported models, against another implementation of Kaldi's filterbanks."""

import kaldi_native_fbank
import numpy as np
import pytest
import torch

import vpbench
from stand_ins import SmallResNet, save_onnx
from vpbench import Data
from vpbench_attackers.encoders.onnx_model import ONNX


def kaldis_own(audio, window):
    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.frame_opts.window_type = 0, window
    options.mel_opts.num_bins = 80
    fbank = kaldi_native_fbank.OnlineFbank(options)
    fbank.accept_waveform(16000, audio.tolist())
    fbank.input_finished()
    frames = np.stack([fbank.get_frame(i) for i in range(fbank.num_frames_ready)])
    return torch.from_numpy(frames - frames.mean(axis=0))[None]


@pytest.mark.parametrize(
    ("name", "window", "factor"), [("feats", "hamming", 32768), ("feature", "povey", 1)]
)
def test_it_gives_each_toolkits_embedding_at_any_level(tmp_path, real_speech, name, window, factor):
    encoder = ONNX(save_onnx(tmp_path / "model.onnx", name))
    assert not encoder.check(Data())
    other_window = {"hamming": "povey", "povey": "hamming"}[window]
    for audio, _ in real_speech[:3]:
        audio = audio * np.float32(10**-1.5 / np.sqrt(np.mean(audio**2)))
        with torch.no_grad():
            right, wrong = (
                SmallResNet()(kaldis_own(factor * audio, each))[0].numpy()
                for each in (window, other_window)
            )
        for level in (1, 0.001):
            ours = encoder.features(audio * np.float32(level))
            assert np.linalg.norm(ours - right) < 0.05 * np.linalg.norm(wrong - right)


def test_it_embeds_any_length(tmp_path, speech):
    encoder = ONNX(save_onnx(tmp_path / "model.onnx"))
    for audio in (speech[:1], speech[:399], 0 * speech, np.resize(speech, 61 * 16000)):
        embedding = encoder.features(audio)
        assert embedding.shape == (16,) and np.isfinite(embedding).all()


def test_a_model_that_it_cannot_feed_is_refused_with_the_reason(tmp_path):
    def error(file, **options):
        return "".join(ONNX(file, **options).check(Data()))

    (tmp_path / "pointer.onnx").write_text("version https://git-lfs.github.com/spec/v1")
    assert "is not an ONNX model" in error(tmp_path / "pointer.onnx")
    assert "is not an ONNX model" in error(tmp_path)
    assert "any number of frames" in error(save_onnx(tmp_path / "fixed.onnx", any_length=False))
    unknown = save_onnx(tmp_path / "x.onnx", "x")
    assert "set `toolkit`" in error(unknown)
    assert not error(unknown, toolkit="wespeaker")


def test_it_attacks_in_a_run_and_new_weights_are_noticed(project):
    import onnx

    def save(seed):
        file = save_onnx(project.folder / "model.onnx", seed=seed)
        (project.folder / "model.onnx.data").unlink(missing_ok=True)
        settings = {"location": "model.onnx.data", "size_threshold": 100}
        onnx.save(onnx.load(file), file, save_as_external_data=True, **settings)

    save(0)
    project.extend(
        encoders={"resnet": {"use": "onnx", "model": "model.onnx"}},
        attackers={"resnet": {"use": "lazy-informed", "encoder": "resnet"}},
    )
    results = project.run()
    assert isinstance(results, vpbench.Results) and not results.failures
    assert not any(project.todo().values())
    save(1)
    assert project.todo()["original"]
