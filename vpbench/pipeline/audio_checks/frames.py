"""A recording as frames of 32 ms: their spectra, their levels, and which are a steady sound."""

from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vpbench.arrays import Array
from vpbench.data.audio import SAMPLE_RATE, Audio

WIDTH, HOP = 512, 320
RATE = SAMPLE_RATE // HOP  # frames in a second
WINDOW = np.hanning(WIDTH).astype(np.float32)
BAND_EDGES = np.array([90, 350, 700, 1200, 2000, 3200, 5000, 7600]) * WIDTH // SAMPLE_RATE
#: The power of a frequency bin that holds only the rounding noise of 16-bit audio.
ROUNDING = float(np.sum(WINDOW**2)) / 12 / 32768**2

SMOOTHED_FRAMES = 5
STEADY_FRAMES, STEADY_DB = 20, 2.0
ENVELOPE_RANGE_DB, SPEECH_RANGE_DB = 35, 25
NOISE_VARIETY_DB, SPEECH_VARIETY_DB = 2.5, 4.0


class Frames:
    """The analysis of one recording. Frame i is centred on sample i * HOP.

    Attributes:
        audio: the samples.
        spectra: complex, as [frames, frequency bins].
        power: their squared magnitudes.
        bands: the level of each frequency band in dB, as [frames, bands].
        levels: the level of each frame in dB.
    """

    def __init__(self, audio: Audio) -> None:
        self.audio = audio
        padded = np.pad(audio, WIDTH // 2)
        self.spectra = np.fft.rfft(sliding_window_view(padded, WIDTH)[::HOP] * WINDOW)
        self.power: Array = np.abs(self.spectra) ** 2 + ROUNDING
        bands = np.add.reduceat(self.power, BAND_EDGES, axis=1)[:, :-1]
        self.bands: Array = 10 * np.log10(bands)
        self.levels: Array = 10 * np.log10(bands.sum(axis=1))

    def __len__(self) -> int:
        return len(self.levels)

    @cached_property
    def shapes(self) -> Array:
        """The spectral shape of each frame: its bands, whatever its level."""
        shapes: Array = self.bands - self.bands.mean(axis=1, keepdims=True)
        return shapes

    @cached_property
    def steady(self) -> Array:
        """Whether each frame lies in 0.4 s with one spectral shape: noise, a tone or silence."""
        if len(self) < STEADY_FRAMES + SMOOTHED_FRAMES:
            return np.zeros(len(self), bool)
        shapes = moving_mean(self.shapes, SMOOTHED_FRAMES)
        variance = moving_mean(shapes**2, STEADY_FRAMES) - moving_mean(shapes, STEADY_FRAMES) ** 2
        starts = variance.max(axis=1) < STEADY_DB**2
        return np.convolve(starts, np.ones(STEADY_FRAMES + SMOOTHED_FRAMES - 1)) > 0

    @cached_property
    def loud(self) -> float:
        """The level of the louder frames."""
        return quantile(self.levels, 0.95)

    @cached_property
    def speech(self) -> Array:
        """Whether each frame may be speech: it is neither steady nor faint."""
        speech: Array = ~self.steady & (self.levels > self.loud - SPEECH_RANGE_DB)
        return speech

    @cached_property
    def loud_shapes(self) -> Array:
        """The spectral shapes of the frames that are not faint."""
        shapes: Array = self.shapes[self.levels > self.loud - SPEECH_RANGE_DB]
        return shapes

    @cached_property
    def variety(self) -> float:
        """How much those shapes vary, in dB: about 7 for speech, and under 2 for noise."""
        return float(np.sqrt(self.loud_shapes.var(axis=0).mean()))

    @property
    def has_speech(self) -> bool:
        """Whether it has enough sounds like speech for an output to be compared with it."""
        return bool(self.speech.sum() >= 0.75 * RATE) and self.variety >= SPEECH_VARIETY_DB

    @cached_property
    def envelope(self) -> Array:
        """The bands' levels over time, smoothed, and without the faint sounds of the room."""
        return self.envelope_to(ENVELOPE_RANGE_DB)

    def envelope_to(self, depth: float) -> Array:
        """Returns the envelope down to `depth` dB below each band's louder frames."""
        floors = np.sort(self.bands, axis=0)[int(0.95 * (len(self) - 1))] - depth
        levels = np.maximum(self.bands, floors)
        return moving_mean(np.concatenate([levels[:1], levels, levels[-1:]]), 3)


def moving_mean(values: Array, width: int) -> Array:
    """Returns the mean of each `width` consecutive rows."""
    sums = np.cumsum(values, axis=0, dtype=np.float64)
    means: Array = sums[width - 1 :].copy()
    means[1:] -= sums[:-width]
    return means / width


def quantile(values: Array, share: float) -> float:
    """Returns the value that `share` of the values lie below. NumPy's own is ten times slower."""
    return float(np.sort(values)[int(share * (len(values) - 1))])


def runs(mask: Array) -> list[slice]:
    """Returns each stretch of consecutive true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return [slice(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]
