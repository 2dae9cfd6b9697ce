"""Each built-in encoder: against its reference, and for what every encoder must keep."""

import sys
import types

import librosa
import numpy as np
import pytest
import torch
import whisper
from scipy.linalg import solve_toeplitz
from speechbrain.inference import EncoderClassifier
from speechbrain.lobes.models.ECAPA_TDNN import ECAPA_TDNN
from transformers import AutoModel, WavLMConfig, WavLMModel

from conftest import demo_clips, training_in
from stand_ins import save_speechbrain
from vpbench import Clip, Data, Recipe, Utterance
from vpbench.data.audio import write_audio
from vpbench.dsp.spectra import at_standard_level, mel_filters
from vpbench.dsp.vectors import unit
from vpbench.dsp.whitening import Whitening
from vpbench.models.frames import FrameModel
from vpbench.models.whisper import encoder_layers, load_whisper, log_mel
from vpbench_attackers.encoders.ecapa import ECAPA
from vpbench_attackers.encoders.ecapa_tdnn import EcapaTdnn
from vpbench_attackers.encoders.ge2e import GE2E
from vpbench_attackers.encoders.harmonics import Harmonics, levinson
from vpbench_attackers.encoders.pretrained_speechbrain import SpeechBrain
from vpbench_attackers.encoders.ssl import SSL
from vpbench_attackers.encoders.whisper_stats import WhisperStats

BRIEF = Recipe(epochs=1, batch=8, chunk_seconds=1.5)


@pytest.fixture(scope="module")
def speechbrain_model(tmp_path_factory):
    """Random weights, in the layout of the published speaker models."""
    return save_speechbrain(tmp_path_factory.mktemp("speechbrain"))


@pytest.fixture(scope="module", params=["stats", "ge2e", "frozen", "tuned", "ecapa", "ssl"])
def encoder(request, whisper_tiny, speechbrain_model, tmp_path_factory):
    encoder = {
        "stats": WhisperStats(whisper_tiny),
        "ge2e": GE2E(),
        "frozen": SpeechBrain(speechbrain_model),
        "tuned": SpeechBrain(speechbrain_model, BRIEF),
        "ecapa": ECAPA(width=16, train=BRIEF),
        "ssl": SSL(whisper_tiny, (0, 1), 16, BRIEF),
    }[request.param]
    clips = demo_clips("train")[:24]
    assert not encoder.check(Data(train=[clip.utterance for clip in clips]))
    if encoder.learns:
        training = training_in(tmp_path_factory.mktemp("fit"), clips)
        encoder.fit(training)
        encoder.load(training.folder)
    return encoder


def embed(encoder, audio, folder):
    write_audio(folder / "a.wav", audio)
    return encoder.embed(Clip(Utterance("a", "s", folder / "a.wav")))


def test_an_embedding_does_not_depend_on_batch_mates_or_on_what_came_before(encoder):
    first, other = demo_clips("trial")[::30]
    alone = encoder.embed(first)
    encoder.embed(other)
    assert np.array_equal(encoder.embed(first), alone)
    mate = np.resize(other.audio, len(first.audio)) * 5
    with torch.no_grad():
        together = encoder.embed_tensor(torch.from_numpy(np.stack([first.audio, mate]))).numpy()
    assert unit(together[0]) @ unit(alone) > 0.9999


def test_our_ecapa_has_the_weights_outputs_and_gradients_of_speechbrains():
    def state_after_a_step(kind):
        torch.manual_seed(0)
        network = kind(80, channels=[16, 16, 16, 16, 48], lin_neurons=24).double()
        inputs, direction = torch.randn(5, 37, 80).double(), torch.randn(5, 1, 24)
        (network(inputs) * direction).sum().backward()
        gradients = {f"{name}.grad": p.grad for name, p in network.named_parameters()}
        return network.state_dict() | gradients | {"output": network.eval()(inputs[:1, :9])}

    torch.testing.assert_close(
        *map(state_after_a_step, (EcapaTdnn, ECAPA_TDNN)), atol=1e-4, rtol=1e-4
    )


def test_turning_the_volume_down_is_no_disguise(encoder, speech, tmp_path):
    loud, quiet = (unit(embed(encoder, speech * gain, tmp_path)) for gain in (1, 0.5))
    assert loud @ quiet > 0.995


@pytest.mark.parametrize("samples", [1, 1600, 31 * 16000])
def test_silence_of_any_length_has_a_finite_embedding(encoder, samples, tmp_path):
    vector = embed(encoder, np.zeros(samples, np.float32), tmp_path)
    assert vector.ndim == 1 and np.isfinite(vector).all() and vector.any()


def test_gradients_reach_the_audio(encoder, speech):
    audio = torch.tensor(speech[None], requires_grad=True)
    encoder.embed_tensor(audio)[0, :20].sum().backward()
    assert torch.isfinite(audio.grad).all() and audio.grad.abs().max() > 0


def test_harmonics_see_the_pulse_and_not_its_level_or_timing():
    def voice(turn, delay=0):
        pulse = np.fft.irfft(np.exp(1j * turn * np.arange(65) ** 2))  # flat, so LPC takes nothing
        return np.roll(np.tile(pulse, 125), delay).astype(np.float32)

    features = Harmonics().features
    assert np.abs(features(voice(0) / 9) - features(voice(0, delay=37))).max() < 0.1
    # Phases of turn * k^2 leave harmonic k + 1 at 2 * turn * k from its neighbour and the first.
    assert np.allclose(features(voice(0.1))[12:23], np.cos(0.2 * np.arange(1, 12)), atol=0.1)
    for samples in (1, 1600):
        assert np.isfinite(features(np.zeros(samples, np.float32))).all()


def test_levinson_solves_the_normal_equations(speech):
    lags = np.correlate(speech[8000:8640], speech[8000:8640], "full")[639:660].astype(np.float64)
    expected = -solve_toeplitz(lags[:-1], lags[1:])
    assert np.allclose(levinson(lags[None])[0], [1, *expected], atol=1e-3)


@pytest.mark.parametrize("bands", [40, 80, 128])
def test_mel_filters_are_librosas(bands):
    assert np.allclose(
        mel_filters(bands), librosa.filters.mel(sr=16000, n_fft=400, n_mels=bands), atol=1e-7
    )


def test_whisper_layers_are_those_of_whispers_own_encoder(whisper_tiny, speech):
    audio = torch.from_numpy(whisper.pad_or_trim(speech))
    mel, network = whisper.log_mel_spectrogram(audio)[None], load_whisper(whisper_tiny).encoder
    assert torch.allclose(log_mel(audio[None], 80)[..., 2:-1], mel[..., 2:], atol=1e-3)
    last = encoder_layers(network, mel, [4])[:, :, 0]
    assert torch.allclose(network.ln_post(last), network(mel), atol=1e-4)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_ge2e_agrees_with_resemblyzer(real_speech, monkeypatch):
    monkeypatch.setitem(sys.modules, "webrtcvad", types.ModuleType("webrtcvad"))  # not used here
    from resemblyzer import VoiceEncoder

    theirs, ours = VoiceEncoder("cpu", verbose=False), GE2E()
    for audio, _ in real_speech:
        window = at_standard_level(torch.from_numpy(audio[: 160 * 160 - 1])).numpy()
        assert ours.features(window) @ theirs.embed_utterance(window) > 0.9999


def test_speechbrain_agrees_with_its_own_interface(speechbrain_model, speech, tmp_path):
    folder = str(speechbrain_model)
    theirs = EncoderClassifier.from_hparams(folder, overrides={"pretrained_path": folder})
    expected = theirs.encode_batch(torch.from_numpy(speech))[0, 0].numpy()
    assert np.allclose(SpeechBrain(speechbrain_model).features(speech), expected, atol=1e-3)
    assert "no hyperparams.yaml" in SpeechBrain(tmp_path).check(Data())[0]


@pytest.mark.parametrize("stable_layer_norm", [False, True])
def test_a_shortened_wavlm_gives_the_whole_models_layers(tmp_path, speech, stable_layer_norm):
    sizes = {
        "hidden_size": 32,
        "num_attention_heads": 2,
        "intermediate_size": 32,
        "conv_dim": [8] * 7,
    }
    config = WavLMConfig(num_hidden_layers=4, do_stable_layer_norm=stable_layer_norm, **sizes)
    WavLMModel(config).save_pretrained(tmp_path)
    audio = at_standard_level(torch.from_numpy(speech)[None])
    states = AutoModel.from_pretrained(tmp_path)(audio, output_hidden_states=True).hidden_states
    expected = torch.stack([states[0], states[2]], dim=2)
    assert torch.allclose(FrameModel(tmp_path, [0, 2])(audio), expected, atol=1e-4)
    assert "has 4 blocks" in SSL(tmp_path, (5,)).check(Data())[0]


@pytest.mark.parametrize("norm", ["group", "layer"])
def test_the_quick_convolutions_give_the_frames_of_transformers(tmp_path, speech, norm):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 32}
    config = WavLMConfig(conv_dim=[8] * 7, conv_bias=True, feat_extract_norm=norm, **sizes)
    whole = WavLMModel(config).eval()
    for weights in whole.feature_extractor.parameters():  # or the norms' would be ones and zeros
        weights.data.normal_(0, 0.5)
    whole.save_pretrained(tmp_path)
    ours = FrameModel(tmp_path, [1], raw=True)
    assert ours.model.state_dict().keys() <= whole.state_dict().keys()
    stretch = 64 * 320
    for samples in (400, 719, 720, stretch + 79, stretch + 80, stretch + 400, 2 * stretch + 777):
        piece = torch.from_numpy(np.resize(speech, samples))
        audio = torch.stack([piece, 0.1 * piece.flip(0) + 0.2, 0 * piece])
        with torch.no_grad():
            expected = whole(audio, output_hidden_states=True).hidden_states[1]
            assert torch.allclose(ours(audio)[:, :, 0], expected, atol=2e-3), samples


@pytest.mark.parametrize(("preset", "millions"), [("vpc2024", 6.2), ("spane", 20.8)])
def test_ecapa_presets_have_the_published_sizes(preset, millions):
    encoder = ECAPA(preset, train=Recipe(epochs=3))
    assert sum(p.numel() for p in encoder.network().parameters()) / 1e6 == pytest.approx(
        millions, abs=0.05
    )
    assert (encoder.recipe.epochs, encoder.recipe.batch) == (3, 256)


def test_whitening_makes_the_within_class_covariance_the_identity():
    rng = np.random.default_rng(0)
    labels = np.arange(600) % 6
    vectors = rng.normal(size=(600, 5)) @ rng.normal(size=(5, 5)) + rng.normal(0, 9, (6, 5))[labels]
    white = Whitening.fit(vectors, labels, 1e-9, standardise=True)(vectors)
    within = np.mean([np.cov(white[labels == k].T, bias=True) for k in range(6)], axis=0)
    assert np.allclose(within, np.eye(5), atol=1e-3)
