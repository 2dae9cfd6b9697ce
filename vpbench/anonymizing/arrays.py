"""Arrays as the input and the output of `anonymize`. They pass through temporary files."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from vpbench.arrays import Array
from vpbench.data.samples import as_samples
from vpbench.problems import input_error

MOST_CHANNELS = 16


def write_input(audio: Any, rate: int, folder: Path) -> Path:
    """Returns a file that is named after the samples, so that each array gets its own draws."""
    try:
        samples = as_samples(audio)
    except ValueError as error:
        raise input_error(str(error)) from None
    if _has_channels_first(samples):
        samples = samples.T
    if samples.ndim not in (1, 2) or samples.size > len(samples) * MOST_CHANNELS:
        raise input_error(
            f"audio has one axis, or a second for up to {MOST_CHANNELS} channels, "
            f"and this has the shape {np.shape(audio)}"
        )
    if not 1000 <= rate <= 384_000:
        raise input_error(f"rate={rate}: give the samples per second, such as 16000")
    file = folder / f"array-{hashlib.sha256(samples.tobytes()).hexdigest()[:12]}.wav"
    soundfile.write(file, samples, rate, "FLOAT")
    return file


def read_output(file: Path, given: Array) -> Array:
    """Returns the samples, with their channels on the same axis as in `given`."""
    samples: Array = soundfile.read(file, dtype="float32", always_2d=np.ndim(given) > 1)[0]
    return samples.T if _has_channels_first(given) else samples


def _has_channels_first(samples: Array) -> bool:
    """As librosa and torchaudio have them, where soundfile and SciPy have them last."""
    shape = np.shape(samples)
    return len(shape) == 2 and shape[0] < shape[1]
