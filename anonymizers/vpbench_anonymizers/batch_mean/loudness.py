"""The perceptual loss, which the paper leaves open: how much the loudness of Bark bands changes.

It borrows from PESQ's model (Rix et al. 2001): Zwicker's law, a dead zone for small changes, and
more weight on what is added than on what is taken away. It is 0 for equal signals.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d

from vpbench import SAMPLE_RATE
from vpbench.dsp import FFT, power, stft

BANDS = 49
HERTZ = np.fft.rfftfreq(FFT, 1 / SAMPLE_RATE)
SPEECH_BINS = slice(9, 82)  # 350 to 3,250 Hz, where the level is measured
LEVEL = 1.6e9  # speech at 92 dB over the threshold of hearing
DEAD_ZONE = 0.2  # a change within this share of the loudness is not heard
SYLLABLE = 32  # frames


def perceptual_loss(original: Tensor, perturbed: Tensor) -> Tensor:
    """Returns the loss between two batches [batch, samples] of at least a third of a second."""
    filters, thresholds = (original.new_tensor(array) for array in bark_bands())
    before, after = power(stft(original)), power(stft(perturbed))
    level = before[:, SPEECH_BINS].sum(dim=1, keepdim=True).mean(dim=2, keepdim=True)
    gain = LEVEL / level.clamp(min=1e-3)
    return band_loss(filters @ before * gain, filters @ after * gain, thresholds)


def band_loss(before: Tensor, after: Tensor, thresholds: Tensor) -> Tensor:
    """Returns the loss from the band powers of both signals, each [batch, bands, frames]."""
    old, new = loudness(before, thresholds), loudness(after, thresholds)
    change = ((new - old).abs() - DEAD_ZONE * torch.minimum(old, new)).relu()
    growth = (((after + 50) / (before + 50)) ** 1.2).clamp(max=12)
    added = change * growth * torch.sigmoid(2 * (growth - 3))
    quiet = ((before.sum(dim=1) + 1e5) / 1e7) ** -0.04  # a pause counts a little more
    any_change = _over_time(quiet * _root(change.square().mean(dim=1), 2))
    return (1.4 * any_change + 0.65 * _over_time(quiet * added.mean(dim=1))).mean()


def loudness(powers: Tensor, thresholds: Tensor) -> Tensor:
    """Returns the loudness of each band by Zwicker's law, which is 0 below its threshold."""
    return 0.1866 * ((powers + thresholds) ** 0.23 - (2 * thresholds) ** 0.23).relu()


@cache
def bark_bands() -> tuple[np.ndarray, np.ndarray]:
    """Returns the filters [bands, bins], and the threshold of hearing in each band [bands, 1].

    The bands are equally wide on the Bark scale, and fade out below 100 Hz.
    """

    def bark(hertz: np.ndarray) -> np.ndarray:
        return np.asarray(7 * np.arcsinh(hertz.clip(0, HERTZ[-1]) / 650))

    low, high = bark(HERTZ - HERTZ[1] / 2), bark(HERTZ + HERTZ[1] / 2)
    edges = np.linspace(0, high[-1], BANDS + 1)[:, None]
    shares = (np.minimum(high, edges[1:]) - np.maximum(low, edges[:-1])).clip(0) / (high - low)
    kilohertz = 0.65 * np.sinh((edges[1:] + edges[:-1]) / 14)
    decibels = (3.64 * kilohertz**-0.8 - 8).clip(-4)
    return shares * HERTZ**4 / (HERTZ**4 + 100**4), 10 ** (decibels / 10)


def _over_time(frames: Tensor) -> Tensor:
    """Pools frames so that a short burst spoils its syllable, and a bad syllable the utterance."""
    syllables = _root(avg_pool1d(frames[:, None] ** 3, SYLLABLE, SYLLABLE // 2)[:, 0], 3)
    return _root(syllables.square().mean(dim=1), 2)


def _root(values: Tensor, degree: int) -> Tensor:
    """Returns a root that is smoothed to have a finite gradient at zero."""
    return (values + 1e-4**degree) ** (1 / degree) - 1e-4
