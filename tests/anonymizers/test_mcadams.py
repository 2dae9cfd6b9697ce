import os
import subprocess
import sys

import numpy as np
import pytest
from stages.mcadams import plain

from conftest import DEMO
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


def test_freshly_compiled_and_cached_code_give_the_same_bits(tmp_path):
    code = (
        "import sys, soundfile; from vpbench_anonymizers.mcadams import mcadams\n"
        "for file in sys.argv[1:]:\n"
        "    audio = soundfile.read(file, dtype='float32')[0]\n"
        "    sys.stdout.buffer.write(mcadams(audio, 0.7).tobytes())"
    )
    command = [sys.executable, "-c", code, *sorted(DEMO.glob("train-f0[0-3]/*.ogg"))]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    fresh = subprocess.check_output(command, env=environment)
    assert any(tmp_path.rglob("*.nbc"))
    assert subprocess.check_output(command, env=environment) == fresh
