"""How well the energy envelopes of two recordings agree, from -1 to 1.

An envelope is an array of levels in dB, as [frames, bands]. It follows the words and their rhythm,
and says little of the voice.
"""

import numpy as np

from vpbench.arrays import Array
from vpbench.pipeline.audio_checks.frames import moving_mean

OUTLINE_FRAMES, MOST_WARPED_FRAMES = 48, 300


def agreement(first: Array, second: Array) -> float:
    """Returns the correlation of two envelopes, after stretching them evenly to one length."""
    length = min(len(first), len(second))
    return float(np.sum(_standard(_resized(first, length)) * _standard(_resized(second, length))))


def warped_agreement(first: Array, second: Array) -> float:
    """Returns the correlation along the best alignment in time (dynamic time warping).

    After an even stretch to one length, each part may go up to twice as fast or as slowly.
    """
    length = min(max(len(first) // 2, 2), MOST_WARPED_FRAMES)
    first, second = (_standard(_resized(each, length)) for each in (first, second))
    costs = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    totals = np.full((length + 2, length + 2), np.inf)
    totals[1, 1] = 0
    for i in range(length):
        cost = costs[i]
        even = totals[i + 1, 1:-1] + cost
        slower = totals[i, 1:-1] + 0.75 * (cost + costs[i - 1])
        faster = totals[i + 1, :-2]
        faster = faster + 0.75 * cost
        faster[1:] += 0.75 * cost[:-1]
        totals[i + 2, 2:] = np.minimum(even, np.minimum(slower, faster))
    return float(1 - totals[-1, -1] / 2)


def best_place(part: Array, whole: Array) -> tuple[int, float]:
    """Returns the frame of `whole` at which the shorter `part` fits best, and its agreement."""
    size = len(whole)
    whole = whole - whole.mean(axis=0)
    spectra = np.fft.rfft(whole, axis=0) * np.fft.rfft(_standard(part), size, axis=0).conj()
    products = np.fft.irfft(spectra.sum(axis=1), size)[: size - len(part) + 1]
    variances = moving_mean(whole**2, len(part)) - moving_mean(whole, len(part)) ** 2
    correlations = products / np.sqrt(len(part) * variances.sum(axis=1).clip(1e-3))
    start = int(correlations.argmax())
    return start, float(correlations[start])


def outline(envelope: Array) -> Array:
    """Returns a short vector. The dot product of two is roughly their envelopes' `agreement`."""
    return _standard(_resized(envelope, OUTLINE_FRAMES)).ravel()


def _resized(envelope: Array, length: int) -> Array:
    """The means of `length` equal stretches."""
    if length == len(envelope):
        return envelope
    edges = np.linspace(0, len(envelope), length + 1)
    whole = np.minimum(edges.astype(int), len(envelope) - 1)
    before = np.cumsum(envelope, axis=0) - envelope
    sums = before[whole] + (edges - whole)[:, None] * envelope[whole]
    return np.asarray(np.diff(sums, axis=0) * length / len(envelope))


def _standard(envelope: Array) -> Array:
    centred = envelope - envelope.mean(axis=0)
    standard: Array = centred / (np.linalg.norm(centred) + 1e-6)
    return standard
