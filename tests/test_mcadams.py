import librosa
import numpy as np
import pytest
from scipy.signal import lfilter

from vpbench_anonymizers.mcadams import mcadams


def reference(audio, alpha):
    """The method as it is published, frame by frame, from library parts."""
    eps = np.finfo(np.float32).eps
    audio, output = audio.astype(np.float64) + eps, np.zeros(len(audio))
    window = np.sqrt(np.hanning(320) / (np.hanning(320).sum() / 160))
    for start in range(0, len(audio) - 319, 160):
        frame = audio[start : start + 320] * window
        old = librosa.lpc(frame + eps, order=20)
        poles = np.roots(old)
        angles = np.sign(np.angle(poles)) * np.abs(np.angle(poles)) ** alpha
        new = np.poly(np.where(poles.imag == 0, poles, np.abs(poles) * np.exp(1j * angles))).real
        output[start : start + 320] += lfilter([1], new, lfilter(old, [1], frame)) * window
    return output / np.abs(output).max()


@pytest.mark.parametrize("alpha", [0.5, 0.73, 0.9])
def test_matches_librosa_and_scipy_on_real_speech(real_speech, alpha):
    for audio, _ in real_speech:
        assert np.abs(mcadams(audio, alpha) - reference(audio, alpha)).max() < 1e-3


def test_alpha_one_changes_only_the_level(speech):
    assert np.corrcoef(mcadams(speech, 1.0)[320:-320], speech[320:-320])[0, 1] > 0.9999


@pytest.mark.parametrize(
    "audio",
    [
        np.zeros(4000),
        np.ones(4000),
        np.ones(5),
        np.sin(np.arange(4000) * 0.3),
        np.r_[np.zeros(2000), 1, np.zeros(2000)],
        np.sign(np.sin(np.arange(4000) * 0.05)),
    ],
    ids=["silence", "constant", "tiny", "tone", "click", "square"],
)
def test_degenerate_audio_stays_finite(audio):
    output = mcadams(audio.astype(np.float32), 0.6)
    assert output.shape == audio.shape and np.isfinite(output).all() and np.abs(output).max() < 1
