"""How much of the intonation is kept."""

import math

import numpy as np
import pyworld

from vpbench import SAMPLE_RATE, Audio, Measures, Missing, with_revision
from vpbench.metrics.privacy.eer import Reals

LARGEST_LAG, FEWEST_FRAMES = 10, 10  # of 10 ms
LONGEST = 30 * SAMPLE_RATE


@with_revision(1)
def pitch_correlation(audio: Audio, original: Audio) -> Measures:
    """Pearson's correlation of the two F0 tracks, over the frames that are voiced in both.

    The tracks are stretched to one length, and the best lag within 0.1 s counts.
    """
    ours, theirs = _track(audio), _track(original)
    ours = np.pad(ours[np.linspace(0, len(ours) - 1, len(theirs)).round().astype(int)], LARGEST_LAG)
    found = []
    for lag in range(2 * LARGEST_LAG + 1):
        pair = np.stack([ours[lag : lag + len(theirs)], theirs])
        voiced = pair[:, pair.all(axis=0)]
        if voiced.shape[1] >= FEWEST_FRAMES and voiced.std(axis=1).all():
            found.append(float(np.corrcoef(voiced[0], voiced[1])[0, 1]))
    return {
        "pitch_correlation": max(found) if found else Missing("too few frames are voiced in both")
    }


def _track(audio: Audio) -> Reals:
    """In hertz, and 0 where unvoiced."""
    tracks = []
    for piece in np.array_split(audio.astype(np.float64), math.ceil(len(audio) / LONGEST)):
        rough, times = pyworld.dio(piece, SAMPLE_RATE, 60.0, 500.0, frame_period=10.0)
        tracks.append(pyworld.stonemask(piece, rough, times, SAMPLE_RATE))
    return np.concatenate(tracks)
