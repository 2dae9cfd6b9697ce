"""Perceptual evaluation of speech quality (PESQ, ITU-T P.862), through the `pesq` package."""

import math

import numpy as np
import pesq

from vpbench import SAMPLE_RATE, Audio, Clip, Measures, Missing, UtilityMetric
from vpbench.metrics.utility.alignment import LONGEST_DELAY, position_of

# The C code has room for 50 bursts of speech and crashes beyond. With its shortest burst and its
# shortest pause, both about 0.2 s, this many seconds cannot hold that many.
LONGEST = 18 * SAMPLE_RATE
AROUND_A_CUT = 2 * SAMPLE_RATE  # on each side, by which the cut is found in the output


class PESQ(UtilityMetric):
    """Perceived quality against the original: pesq_wb, pesq_nb and pesq_raw.

    Audio above 18 s is cut into pieces at the same words, and their scores are averaged.
    """

    revision = 2

    def measure(self, clip: Clip, original: Clip) -> Measures:
        scores = pesq_scores(clip.audio, original.audio)
        if isinstance(scores, Missing):
            return dict.fromkeys(("pesq_wb", "pesq_nb", "pesq_raw"), scores)
        return scores


def pesq_scores(audio: Audio, original: Audio) -> dict[str, float] | Missing:
    """The wide-band, narrow-band and raw scores, or the reason why there are none."""
    scores = []
    for reference, degraded in _pieces(original, audio):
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


def _pieces(original: Audio, audio: Audio) -> list[tuple[Audio, Audio]]:
    """Equal pieces of the original, each with the part of the output that has the same speech."""
    count = math.ceil(max(len(audio), len(original)) / LONGEST)
    references = np.array_split(original, count)
    cuts = np.cumsum([len(piece) for piece in references[:-1]], dtype=int)
    guesses = np.cumsum([len(piece) for piece in np.array_split(audio, count)[:-1]], dtype=int)
    reach = abs(len(audio) - len(original)) + LONGEST_DELAY
    found = []
    for cut, guess in zip(cuts, guesses, strict=True):
        before = min(AROUND_A_CUT, cut, guess)
        excerpt = original[cut - before : cut + AROUND_A_CUT]
        found.append(position_of(excerpt, audio, guess - before, reach) + before)
    return list(zip(references, np.split(audio, sorted(found)), strict=True))


def raw_scale(narrow_band: float) -> float:
    """The raw P.862 score behind a narrow-band one, by inverting the mapping of P.862.1."""
    return (4.6607 - math.log(4 / (narrow_band - 0.999) - 1)) / 1.4945
