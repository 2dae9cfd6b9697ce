"""How much of the intonation is kept."""

import math

import numpy as np
import pyworld

from vpbench import SAMPLE_RATE, Array, Audio, Measures, Missing, with_revision
from vpbench.metrics.utility.alignment import without_delay

LARGEST_LAG, FEWEST_FRAMES = 10, 10  # of 10 ms
LONGEST = 30 * SAMPLE_RATE


@with_revision(2)
def pitch_correlation(audio: Audio, original: Audio) -> Measures:
    """Pearson's correlation of the two F0 tracks, over the frames that are voiced in both.

    A delay is removed, the tracks are stretched to one length, and the best lag to 0.1 s counts.
    """
    track, reference = map(_track, without_delay(audio, original))
    stretched = track[np.linspace(0, len(track) - 1, len(reference)).round().astype(int)]
    padded = np.pad(stretched, LARGEST_LAG)
    correlations = []
    for lag in range(2 * LARGEST_LAG + 1):
        pair = np.stack([padded[lag : lag + len(reference)], reference])
        voiced = pair[:, pair.all(axis=0)]
        if voiced.shape[1] >= FEWEST_FRAMES and voiced.std(axis=1).all():
            correlations.append(float(np.corrcoef(voiced[0], voiced[1])[0, 1]))
    if not correlations:
        return {"pitch_correlation": Missing("too few frames are voiced in both")}
    return {"pitch_correlation": max(correlations)}


def _track(audio: Audio) -> Array:
    """The fundamental frequency (F0) every 10 ms, in hertz, and 0 where unvoiced."""
    tracks = []
    for piece in np.array_split(audio.astype(np.float64), math.ceil(len(audio) / LONGEST)):
        rough, times = pyworld.dio(piece, SAMPLE_RATE, 60.0, 500.0, frame_period=10.0)
        tracks.append(pyworld.stonemask(piece, rough, times, SAMPLE_RATE))
    return np.concatenate(tracks)
