"""Finds where the original's speech lies in a system's output, which may lag or lead it."""

import numpy as np
from scipy.signal import correlate

from vpbench import SAMPLE_RATE, Array, Audio

STEP = SAMPLE_RATE // 1000  # samples from one value of an envelope to the next
SMOOTHING = np.hanning(20)
LONGEST_DELAY = SAMPLE_RATE
ROUNDING = 1e-6  # of a mismatch, so that a perfect match never gives way to another
#: What a frame-based system may drop or add at the end.
SLACK = SAMPLE_RATE // 25


def without_delay(audio: Audio, original: Audio) -> tuple[Audio, Audio]:
    """Both, from the same moment of speech on. They come back whole unless one only lags."""
    reach = min(LONGEST_DELAY, len(original) // 4) // STEP * STEP
    delay = position_of(original[reach : len(original) - reach], audio, reach, reach) - reach
    added = len(audio) - len(original)
    if abs(added - delay) <= SLACK:  # it grew or shrank by the delay
        return audio[max(0, delay) :], original[max(0, -delay) :]
    if abs(added) <= SLACK:  # it kept its length, so one end fell off
        late, early = max(0, delay), max(0, -delay)
        return audio[late : len(audio) - early], original[early : len(original) - late]
    return audio, original


def position_of(excerpt: Audio, audio: Audio, expected: int, reach: int) -> int:
    """The sample of `audio`, within `reach` of `expected`, at which the excerpt's speech starts.

    It goes by the rise and fall of the level, since a converter keeps no waveform. The answer is
    `expected` unless another place halves the mismatch, so chance moves nothing.
    """
    steps_before = min(reach, expected) // STEP
    start = expected - steps_before * STEP
    pattern = _envelope(excerpt)
    region = _envelope(audio[start : expected + reach + len(excerpt)])
    if len(pattern) < 2 or len(region) < len(pattern) or not (pattern.std() and region.std()):
        return expected
    window = np.ones(len(pattern)) / len(pattern)
    variance = correlate(region**2, window, "valid") - correlate(region, window, "valid") ** 2
    covariance = correlate(region, pattern - pattern.mean(), "valid") / len(pattern)
    mismatch = 1 - covariance / (pattern.std() * np.sqrt(variance.clip(1e-6 * region.var())))
    best = int(mismatch.argmin())
    at_expected = mismatch[steps_before] if steps_before < len(mismatch) else 1
    is_better = mismatch[best] < at_expected / 2 - ROUNDING
    return start + best * STEP if is_better else expected


def _envelope(audio: Audio) -> Array:
    steps = len(audio) // STEP
    if steps < len(SMOOTHING):
        return np.zeros(0)
    energy = np.square(audio[: steps * STEP], dtype=np.float64).reshape(steps, STEP).sum(axis=1)
    return np.asarray(np.sqrt(np.convolve(energy, SMOOTHING, "valid")))
