"""Perceptual evaluation of speech quality (PESQ, ITU-T P.862), through the `pesq` package."""

import math

import numpy as np
import pesq

from vpbench import SAMPLE_RATE, Audio, Clip, Measures, Missing, UtilityMetric

# The C code has room for 50 bursts of speech and crashes beyond. With its shortest burst and its
# shortest pause, both about 0.2 s, this many seconds cannot hold that many.
LONGEST = 18 * SAMPLE_RATE


class PESQ(UtilityMetric):
    """Perceived quality against the original: pesq_wb, pesq_nb and pesq_raw.

    Audio above 18 s is cut into equal pieces, and their scores are averaged.
    """

    revision = 1

    def measure(self, clip: Clip, original: Clip) -> Measures:
        scores = pesq_scores(clip.audio, original.audio)
        if isinstance(scores, Missing):
            return dict.fromkeys(("pesq_wb", "pesq_nb", "pesq_raw"), scores)
        return scores


def pesq_scores(audio: Audio, original: Audio) -> dict[str, float] | Missing:
    """The wide-band, narrow-band and raw scores, or the reason why there are none."""
    count = math.ceil(max(len(audio), len(original)) / LONGEST)
    scores = []
    pieces = zip(np.array_split(original, count), np.array_split(audio, count), strict=True)
    for reference, degraded in pieces:
        if not reference.any():
            continue
        if not degraded.any():
            return Missing("the output is silent")
        try:
            wide = pesq.pesq(SAMPLE_RATE, reference, degraded, "wb")
            narrow = pesq.pesq(SAMPLE_RATE, reference, degraded, "nb")
        except pesq.NoUtterancesError:
            continue
        except pesq.BufferTooShortError:
            return Missing("shorter than a quarter of a second")
        except ValueError:  # how the package reports a NaN from its C code
            return Missing("the output is too faint to align")
        scores.append((wide, narrow, raw_scale(narrow)))
    if not scores:
        return Missing("no speech in the original")
    wide, narrow, raw = np.mean(scores, axis=0).tolist()
    return {"pesq_wb": wide, "pesq_nb": narrow, "pesq_raw": raw}


def raw_scale(narrow_band: float) -> float:
    """The raw P.862 score behind a narrow-band one, by inverting the mapping of P.862.1."""
    return (4.6607 - math.log(4 / (narrow_band - 0.999) - 1)) / 1.4945
