"""How much of the source's own waveform an output holds. A converter's output holds none."""

import numpy as np

from vpbench.arrays import Array
from vpbench.data.audio import Audio
from vpbench.pipeline.audio_checks.frames import HOP, WIDTH, Frames

BINS = slice(3, 110)  # 100 to 3,400 Hz, which even a telephone keeps
BLOCK_FRAMES = 40
LARGEST_COPY_ERROR = 1.5 / 32768


def is_copy(output: Audio, source: Audio) -> bool:
    """Whether the output is the source at some level, up to the rounding of 16-bit audio."""
    if len(output) != len(source):
        return False
    if not source.any():
        return not output.any()
    ours, theirs = output.astype(np.float64), source.astype(np.float64)
    gain = np.sum(ours * theirs) / np.sum(theirs**2)
    error = np.sqrt(np.mean((ours - gain * theirs) ** 2))
    return bool(error < min(LARGEST_COPY_ERROR, 0.1 * ours.std()))


def coherences(output: Frames, source: Frames, lag: int) -> list[float]:
    """Returns the phase coherence of each 0.8 s of the source's speech with the output.

    It is near 1 where the output is the source after any gain, fixed filter or delay, and near 0.15
    where the two are unrelated. The output is expected `lag` frames late, give or take one.
    """
    positions = np.flatnonzero(source.speech)
    positions = positions[(positions + lag >= 0) & (positions + lag < len(output))]
    if len(positions) < BLOCK_FRAMES // 2:
        return []
    theirs = source.spectra[positions, BINS]
    ours = output.spectra[positions + lag, BINS]
    if delay := _delay(ours * theirs.conj()):
        start = lag * HOP + delay
        shifted = np.pad(output.audio, (max(0, -start), len(source.audio)))[max(0, start) :]
        ours = Frames(shifted[: len(source.audio)]).spectra[positions, BINS]
    turns = _unit(ours * theirs.conj())
    found = []
    for block in np.array_split(np.arange(len(positions)), max(1, len(positions) // BLOCK_FRAMES)):
        found.append(float(np.abs(turns[block].mean(axis=0)).mean()))
    return found


def _delay(cross_spectra: Array) -> int:
    """The delay in samples between two recordings, or 0 if it is too small or unclear to matter."""
    spectrum = np.zeros(WIDTH // 2 + 1, complex)
    spectrum[BINS] = _unit(cross_spectra).mean(axis=0)
    correlation = np.abs(np.fft.irfft(spectrum))
    delay = (int(correlation.argmax()) + WIDTH // 2) % WIDTH - WIDTH // 2
    is_clear = correlation.max() > 0.05
    return delay if is_clear and abs(delay) > 16 else 0


def _unit(values: Array) -> Array:
    unit: Array = values / (np.abs(values) + 1e-20)
    return unit
