import numpy as np
import pytest
from stages.mcadams import plain

from vpbench_anonymizers.mcadams import mcadams


@pytest.mark.parametrize("alpha", [0.5, 0.73, 0.9])
def test_matches_librosa_and_scipy_on_real_speech(real_speech, alpha):
    for audio, _ in real_speech:
        assert np.abs(mcadams(audio, alpha) - plain(audio, alpha)).max() < 1e-3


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
