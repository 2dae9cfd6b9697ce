"""The shape of the glottal pulse, from the harmonics of the linear prediction (LPC) residual.

Weak alone, but the spectral encoders discard all of this, so it adds to them in a fusion.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import irfft, rfft

from vpbench import Array, Audio
from vpbench_attackers.backend import Shrinkage
from vpbench_attackers.encoders.whitened import WhitenedEncoder

FFT, HOP, ORDER, HARMONICS = 1024, 160, 20, 12
WINDOW = np.pad(np.hanning(641)[:-1], (FFT - 640) // 2).astype(np.float32)
SHORTEST_PERIOD, LONGEST_PERIOD = 36, 266  # in samples: 444 to 60 Hz
QUIET_SHARE, LEAST_VOICING = 0.3, 0.3
FRAMES_AT_ONCE = 1024


@dataclass
class Harmonics(WhitenedEncoder):
    """Levels and relative phases of the first 12 harmonics of the LPC residual, whitened.

    It is fitted on data.train, in seconds, and gives no gradients.

    shrinkage: pulls the within-speaker covariance towards the identity.
    """

    shrinkage: Shrinkage = 0.1

    revision = 1
    knows = ()

    def features(self, audio: Audio) -> Array:
        audio = audio * np.float32(0.03 / (np.sqrt(np.mean(np.square(audio))) + 1e-9))
        frames = sliding_window_view(np.pad(audio, FFT // 2), FFT)[::HOP]
        energy = np.einsum("tn,tn,n->t", frames, frames, WINDOW**2)
        loud = np.flatnonzero(energy >= np.quantile(energy, QUIET_SHARE))
        starts = range(0, len(loud), FRAMES_AT_ONCE)
        blocks = [analyse(frames[loud[start : start + FRAMES_AT_ONCE]]) for start in starts]
        harmonics = np.concatenate([values for values, _ in blocks])
        voiced = np.concatenate([voicing for _, voicing in blocks]) > LEAST_VOICING
        if voiced.sum() > 1:
            harmonics = harmonics[voiced]

        levels = np.log(np.abs(harmonics) + 1e-9)
        levels -= levels.mean(axis=1, keepdims=True)
        # Moving the frame turns harmonic k by k times the first's angle, which this cancels.
        phases = np.angle(harmonics)
        relative = np.diff(phases, axis=1) - phases[:, :1]
        means = [values.mean(axis=0) for values in (levels, np.cos(relative), np.sin(relative))]
        return np.concatenate([*means, levels.std(axis=0)]).astype(np.float32)


def analyse(frames: Array) -> tuple[Array, Array]:
    """Each frame's complex harmonics of the residual, and how periodic it is, up to 1."""
    spectrum = rfft(frames * WINDOW)
    autocorrelation = irfft(np.abs(spectrum).astype(np.float64) ** 2 + 1e-10)[:, : ORDER + 1]
    residual = spectrum * rfft(levinson(autocorrelation).astype(np.float32), FFT)

    low_pass = np.exp(-np.arange(FFT // 2 + 1, dtype=np.float32) / 128)
    periodicity = irfft((np.abs(residual) + 1e-7) * low_pass)
    periodicity = periodicity[:, SHORTEST_PERIOD : LONGEST_PERIOD + 1] / periodicity[:, :1]
    period = SHORTEST_PERIOD + periodicity.argmax(axis=1)

    bins = np.round(FFT / period[:, None] * np.arange(1, HARMONICS + 1)).astype(int)
    # Flipping the odd bins measures the phases from the centre of the frame.
    centred = np.take_along_axis(residual, bins, axis=1) * (1 - 2 * (bins % 2))
    return centred, periodicity.max(axis=1)


def levinson(autocorrelation: Array) -> Array:
    """The prediction-error filter of each row, by the Levinson-Durbin recursion."""
    a = np.zeros_like(autocorrelation)
    a[:, 0] = 1
    error = autocorrelation[:, 0] * (1 + 1e-9)
    for i in range(1, a.shape[1]):
        reflection = -np.einsum("tk,tk->t", a[:, :i], autocorrelation[:, i:0:-1]) / error
        a[:, 1 : i + 1] += reflection[:, None] * a[:, i - 1 :: -1]
        error = error * (1 - reflection**2)
    return a
