"""Purifiers that are one step of signal processing. All keep length and alignment."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import soxr
from pydantic import Field
from scipy import ndimage, signal

from vpbench import SAMPLE_RATE, Audio, Purifier, with_revision

Hertz = Annotated[float, Field(gt=0, lt=SAMPLE_RATE / 2)]
Order = Annotated[int, Field(ge=1, le=20)]
Width = Annotated[int, Field(ge=1, le=1001)]


@with_revision(1)
def quantize(audio: Audio, step: Annotated[int, Field(ge=1, le=32768)] = 256) -> Audio:
    """Rounds 16-bit values to multiples of `step`."""
    return np.round(audio * (32768 / step)) * np.float32(step / 32768)


@with_revision(1)
def median(audio: Audio, width: Width = 3) -> Audio:
    """The running median of `width` samples."""
    return np.asarray(ndimage.median_filter(audio, width, mode="nearest"))


@with_revision(1)
def average(audio: Audio, width: Width = 3) -> Audio:
    """The running mean of `width` samples."""
    return np.asarray(ndimage.uniform_filter1d(audio, width, mode="nearest"))


@with_revision(1)
def noise(audio: Audio, rng: np.random.Generator, snr: float = 25.0) -> Audio:
    """Adds white noise, `snr` dB below the utterance's power."""
    level = np.sqrt(np.mean(np.square(audio))) * 10 ** (-snr / 20)
    return (audio + rng.normal(0, level, len(audio))).astype(np.float32)


@with_revision(1)
def resample(audio: Audio, rate: Annotated[int, Field(ge=1000, lt=SAMPLE_RATE)] = 8000) -> Audio:
    """Resamples down to `rate` Hz, and back up."""
    lowered = soxr.resample(np.pad(audio, (0, 32)), SAMPLE_RATE, rate)
    return np.asarray(soxr.resample(lowered, rate, SAMPLE_RATE)[: len(audio)])


@with_revision(1)
def lowpass(audio: Audio, cutoff: Hertz = 4000.0, order: Order = 6) -> Audio:
    """A Butterworth low-pass, run forwards and backwards."""
    return _butterworth(audio, order, cutoff, "lowpass")


@dataclass
class Bandpass(Purifier):
    """A Butterworth band-pass from `low` to `high` Hz, run forwards and backwards."""

    low: Hertz = 300.0
    high: Hertz = 4000.0
    order: Order = 6

    revision = 1

    def __post_init__(self) -> None:
        if self.low >= self.high:
            raise ValueError("low must be below high")

    def purify(self, audio: Audio, rng: np.random.Generator) -> Audio:
        return _butterworth(audio, self.order, (self.low, self.high), "bandpass")


def _butterworth(audio: Audio, order: int, edges: float | tuple[float, float], kind: str) -> Audio:
    sections = signal.butter(order, edges, kind, fs=SAMPLE_RATE, output="sos")
    filtered = signal.sosfiltfilt(sections, audio, padlen=min(len(audio) - 1, 256))
    return np.asarray(filtered, dtype=np.float32)
