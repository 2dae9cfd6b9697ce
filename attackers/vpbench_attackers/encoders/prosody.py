"""What voice conversion leaves alone: durations, the shape of the pitch contour, and energy."""

from dataclasses import dataclass

import numpy as np
import pyworld
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks, welch

from vpbench import SAMPLE_RATE, Array, Audio
from vpbench_attackers.backend import Shrinkage
from vpbench_attackers.encoders.whitened import WhitenedEncoder

HOP = 160  # samples, so 100 frames a second
LOWEST_HZ, HIGHEST_HZ = 60.0, 500.0
PITCH_PIECE = 30 * SAMPLE_RATE  # at once, so that a long recording takes no more memory
QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
PAUSE_DB = 25  # below the level of the loud frames
SYLLABLE_DB = 2  # that a peak of energy must rise above its neighbours
MODULATION_FRAMES, MODULATION_BINS = 64, 12


@dataclass
class Prosody(WhitenedEncoder):
    """Statistics of pitch, energy and durations, whitened. It hears nothing of the timbre.

    It is fitted on data.train, in seconds, and gives no gradients.

    shrinkage: pulls the within-speaker covariance towards the identity.
    """

    shrinkage: Shrinkage = 0.3

    revision = 1
    knows = ()

    def features(self, audio: Audio) -> Array:
        samples = np.pad(
            audio.astype(np.float64), (0, max(0, MODULATION_FRAMES * HOP - len(audio)))
        )
        samples = samples[: len(samples) // HOP * HOP] / (samples.std() + 1e-9)
        power = gaussian_filter1d(np.square(samples).reshape(-1, HOP).mean(axis=1), 1)
        energy = 10 * np.log10(power + 1e-6)
        energy -= np.quantile(energy, 0.95)
        hertz = _pitch(samples)
        parts = [*_of_pitch(hertz, energy), *_of_energy(energy), *_of_durations(hertz, energy)]
        return np.concatenate(parts).astype(np.float32)


def _of_pitch(hertz: Array, energy: Array) -> list[Array]:
    """The contour's shape, apart from its height and range, which a converter sets."""
    voiced = np.flatnonzero(hertz)
    if len(voiced) < 2:
        voiced, hertz = np.arange(len(hertz)), np.ones(len(hertz))
    logs = np.log(hertz[voiced])
    logs = (logs - np.median(logs)) / (logs.std() + 1e-3)
    contour = np.interp(np.arange(len(hertz)), voiced, logs)
    parts = [_quantiles(logs), _modulation(contour)]
    for smoothing in (1, 4):
        parts.append(_quantiles(np.gradient(gaussian_filter1d(contour, smoothing))[voiced]))
    with_energy = np.mean(logs * (energy[voiced] - energy[voiced].mean()))
    with_time = np.mean(logs * (voiced - voiced.mean())) / len(hertz)
    return [*parts, np.array([with_energy, with_time])]


def _of_energy(energy: Array) -> list[Array]:
    speaking = energy > -PAUSE_DB
    floored = energy.clip(min=-PAUSE_DB)
    slopes = np.gradient(floored)[speaking]
    return [_quantiles(energy[speaking]), _quantiles(slopes), _modulation(floored)]


def _of_durations(hertz: Array, energy: Array) -> list[Array]:
    """The lengths of voiced and unvoiced stretches, of pauses and of syllables, as logarithms."""
    speaking, voiced = energy > -PAUSE_DB, hertz > 0
    peaks, _ = find_peaks(energy, height=-PAUSE_DB, prominence=SYLLABLE_DB)
    lengths = [_runs(voiced), _runs(speaking & ~voiced), _runs(~speaking), np.diff(peaks)]
    shares = np.array([speaking.mean(), voiced[speaking].mean(), len(peaks) / speaking.sum()])
    return [shares, *(_quantiles(np.log(each)) for each in lengths)]


def _pitch(samples: Array) -> Array:
    """The fundamental frequency of each frame, in hertz, or 0 where it is unvoiced."""
    contours = []
    for start in range(0, len(samples), PITCH_PIECE):
        piece = samples[start : start + PITCH_PIECE]
        padded = np.pad(piece, (0, max(0, MODULATION_FRAMES * HOP - len(piece))))
        hertz, _ = pyworld.dio(
            padded, SAMPLE_RATE, LOWEST_HZ, HIGHEST_HZ, frame_period=10.0, speed=4
        )
        contours.append(hertz[: len(piece) // HOP])
    return np.concatenate(contours)


def _runs(is_on: Array) -> Array:
    """The length of each stretch of frames that are on."""
    edges = np.flatnonzero(np.diff(is_on, prepend=False, append=False))
    return np.asarray(edges[1::2] - edges[::2])


def _modulation(contour: Array) -> Array:
    """How much a contour moves at each rate up to 19 Hz, on a logarithmic scale."""
    _, spectrum = welch(contour, nperseg=MODULATION_FRAMES)
    return np.asarray(np.log(spectrum[1 : 1 + MODULATION_BINS] + 1e-6))


def _quantiles(values: Array) -> Array:
    return np.quantile(values, QUANTILES) if len(values) else np.zeros(len(QUANTILES))
