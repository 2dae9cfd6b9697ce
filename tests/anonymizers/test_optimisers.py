"""mi-fgsm and gra, and what all adversarial anonymizers share."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from conftest import clip_of, demo_clips, training_in
from vpbench import Encoder, Target
from vpbench.dsp.vectors import unit
from vpbench_anonymizers.adversarial.magnitude import Spectrogram
from vpbench_anonymizers.adversarial.pieces import in_pieces
from vpbench_anonymizers.gra import GRA
from vpbench_anonymizers.mi_fgsm import MIFGSM
from vpbench_attackers.encoders.harmonics import Harmonics
from vpbench_attackers.encoders.whisper_stats import WhisperStats


@pytest.fixture(scope="module")
def stem(whisper_tiny, tmp_path_factory):
    encoder = WhisperStats(whisper_tiny)
    training = training_in(tmp_path_factory.mktemp("stem"), demo_clips("train")[:60])
    encoder.fit(training)
    encoder.load(training.folder)
    return encoder


def optimisers(encoder, **options):
    return MIFGSM(encoder, **options), GRA(encoder, neighbours=2, **options)


def direction(encoder, audio):
    return unit(encoder.whitening(encoder.features(audio)))


def scripted(*gradients):
    remaining = iter(gradients)
    return lambda delta: torch.tensor(next(remaining))


def test_mi_fgsm_by_hand():
    # Over their mean sizes, the gradients are (1.5, -0.5), (-1, 1) and (-1.6, -0.4). Their sums are
    # (1.5, -0.5), (0.5, 0.5) and (-1.1, 0.1), so the steps are (+, -), (+, +) and (-, +).
    gradient = scripted([3.0, -1.0], [-5.0, 5.0], [-4.0, -1.0])
    method = MIFGSM(Encoder(), epsilon=0.15, steps=3, alpha=0.1)
    assert method.optimise(gradient, torch.zeros(2), None).tolist() == pytest.approx([0.05, 0.1])


def test_gra_by_hand():
    # Step 1: G and H have the cosine 0.6, and 0.6 G + 0.4 H = (3.8, 2.4); both factors become 1.
    # Step 2: G = H = (1, -9). The momentum (1.226, 0.774) + (0.2, -1.8) turns in its second
    # element, whose step is halved.
    gradient = scripted([3.0, 4.0], [9.0, 1.0], [1.0, -1.0], *[[1.0, -9.0]] * 3)
    method = GRA(Encoder(), epsilon=1, steps=2, alpha=0.1, neighbours=2, decay=0.5)
    delta = method.optimise(gradient, torch.zeros(2), np.random.default_rng(0))
    assert delta.tolist() == pytest.approx([0.2, 0.05])
    # Where the neighbours are at right angles to the point itself, they alone decide.
    method = GRA(Encoder(), epsilon=1, steps=1, alpha=0.1, neighbours=1)
    delta = method.optimise(scripted([1.0, 1], [1.0, -1]), torch.zeros(2), np.random.default_rng(0))
    assert delta.tolist() == pytest.approx([0.1, -0.1])


@given(st.floats(1e-4, 1), st.floats(1e-4, 2), st.integers(1, 8), st.integers(0, 99))
def test_no_gradient_leads_out_of_epsilon(epsilon, alpha, steps, seed):
    rng = np.random.default_rng(seed)

    def gradient(delta):
        return torch.tensor(rng.normal(1, 2, 9) * rng.choice([0, 1e-25, 1, 1e9])).float()

    for method in optimisers(Encoder(), epsilon=epsilon, alpha=alpha, steps=steps):
        assert method.optimise(gradient, torch.zeros(9), rng).abs().max() <= np.float32(epsilon)


@pytest.mark.parametrize("domain", ["waveform", "magnitude"])
def test_they_move_real_speech_further_than_noise_does(stem, real_speech, tmp_path, domain):
    clip = clip_of(real_speech[0][0][:32000], tmp_path)
    before = direction(stem, clip.audio)
    for method in optimisers(stem, domain=domain):
        delta = method.anonymize(clip) - clip.audio
        noise = np.random.default_rng(0).permutation(delta)
        moved, shaken = (direction(stem, clip.audio + d) @ before for d in (delta, noise))
        assert moved < shaken - 0.1
        assert delta.std() < 0.0025
        assert domain == "magnitude" or np.abs(delta).max() <= 0.002 + 1e-7


def test_a_targeted_one_moves_towards_its_target(stem):
    clip, theirs = demo_clips("trial")[0], demo_clips("target")[:2]
    clip.target = Target("t", None, theirs)
    voice = unit(sum(direction(stem, c.audio) for c in theirs))
    for method in optimisers(stem, targeted=True):
        gain = (direction(stem, method.anonymize(clip)) - direction(stem, clip.audio)) @ voice
        assert gain > 0.2


@pytest.mark.parametrize("domain", ["waveform", "magnitude"])
def test_silence_and_scraps(stem, speech, tmp_path, domain):
    for audio in (0 * speech[:9000], speech[8000:9600], speech[8000:8001]):
        for method in optimisers(stem, domain=domain, steps=2):
            output = method.anonymize(clip_of(audio, tmp_path))
            assert output.shape == audio.shape and np.isfinite(output).all()


@given(st.integers(1, 100_000), st.floats(0.5, 3))
def test_pieces_are_short_and_join_up(length, seconds):
    audio, sizes = np.random.default_rng(length).normal(size=length).astype(np.float32), []

    def perturb(piece):
        sizes.append(piece.shape[1])
        return piece + (-1) ** len(sizes)

    delta = in_pieces(perturb, audio, seconds, "cpu") - audio
    assert max(sizes) <= seconds * 16000 + 1
    assert np.abs(delta).max() <= 1.0001 and np.abs(np.diff(delta)).max(initial=0) < 0.002


@given(st.integers(1, 2000))
def test_magnitudes_invert_at_any_length(length):
    audio = torch.randn(1, length, generator=torch.Generator().manual_seed(length))
    spectrogram = Spectrogram(audio)
    assert spectrogram.magnitudes.shape[1] == 256
    assert torch.allclose(spectrogram.perturbed(spectrogram.magnitudes), 2 * audio, atol=1e-4)


def test_an_encoder_without_gradients_is_refused(tmp_path, speech):
    class Detached(Encoder):
        def embed_tensor(self, audio):
            return audio[:, :9].detach()

    assert "has no embed_tensor" in MIFGSM(Harmonics()).check(None)[0]
    assert "cuts them off" in MIFGSM(Detached()).check(None)[0]
    with pytest.raises(ValueError, match="cuts them off"):
        MIFGSM(Detached()).anonymize(clip_of(speech, tmp_path))
