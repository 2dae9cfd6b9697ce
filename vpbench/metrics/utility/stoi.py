"""Short-time objective intelligibility (Taal et al. 2011), through the `pystoi` package."""

import math
import warnings

import numpy as np
import pystoi

from vpbench import SAMPLE_RATE, Audio, Measures, Missing, with_revision
from vpbench.metrics.utility.alignment import SLACK, without_delay

LONGEST, SHORTEST = 60 * SAMPLE_RATE, 2 * SAMPLE_RATE // 5


@with_revision(2)
def stoi(audio: Audio, original: Audio) -> Measures:
    """How intelligible it is beside the original, up to 1. It needs the pace kept.

    A delay is removed first. Audio above a minute is scored in equal pieces.
    """
    audio, original = without_delay(audio, original)
    if abs(len(audio) - len(original)) > SLACK:
        return {"stoi": Missing("the length has changed")}
    length = min(len(audio), len(original))
    both = np.stack([original[:length], audio[:length]])
    scores = []
    for reference, degraded in np.array_split(both, math.ceil(length / LONGEST), axis=1):
        if len(reference) < SHORTEST or not reference.any():
            continue
        # With too little speech, pystoi warns and returns 1e-5.
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always", RuntimeWarning)
            value = pystoi.stoi(reference.astype(float), degraded.astype(float), SAMPLE_RATE)
        if not warned:
            scores.append(value)
    if not scores:
        return {"stoi": Missing("too little speech in the original")}
    return {"stoi": float(np.mean(scores))}
