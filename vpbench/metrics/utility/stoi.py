"""Short-time objective intelligibility (Taal et al. 2011), through the `pystoi` package."""

import math
import warnings

import numpy as np
import pystoi

from vpbench import SAMPLE_RATE, Audio, Measures, Missing, with_revision

SLACK = SAMPLE_RATE // 25  # what a frame-based system may drop or add at the end
LONGEST, SHORTEST = 60 * SAMPLE_RATE, 2 * SAMPLE_RATE // 5


@with_revision(1)
def stoi(audio: Audio, original: Audio) -> Measures:
    """How intelligible it is beside the original, up to 1. It needs the timing kept.

    Audio above a minute is cut into equal pieces, and their scores are averaged.
    """
    if abs(len(audio) - len(original)) > SLACK:
        return {"stoi": Missing("the length has changed")}
    both = np.stack([each[: min(len(audio), len(original))] for each in (original, audio)])
    scores = []
    for reference, degraded in np.array_split(both, math.ceil(both.shape[1] / LONGEST), axis=1):
        if len(reference) >= SHORTEST and reference.any():
            with warnings.catch_warnings(record=True) as too_little:  # it then returns 1e-5
                warnings.simplefilter("always", RuntimeWarning)
                value = pystoi.stoi(reference.astype(float), degraded.astype(float), SAMPLE_RATE)
            scores += [] if too_little else [value]
    return {
        "stoi": float(np.mean(scores)) if scores else Missing("too little speech in the original")
    }
