"""The gain of voice distinctiveness (Noé et al. 2020)."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from vpbench import Array, Clip, Encoder, Measures, Missing, UtilityMetric, Utterance
from vpbench.dsp import unit
from vpbench.metrics.privacy.calibration import Counts, finite_llrs

MOST_UTTERANCES = 2000  # since every pair of them is scored


@dataclass
class GVD(UtilityMetric):
    """Whether speakers stay apart after anonymization, in dB: 0 is as before, and less is worse.

    It is meant for systems that keep one voice for each speaker.

    encoder: an entry of `encoders`.
    """

    encoder: Encoder

    revision = 1

    def measure(self, clip: Clip, original: Clip) -> Measures:
        return {"anonymized": self.encoder.embed(clip), "original": self.encoder.embed(original)}

    def summarise(
        self, utterances: Sequence[Utterance], arrays: Mapping[str, Array]
    ) -> Mapping[str, float | Missing]:
        kept = _spread([utterance.speaker for utterance in utterances])
        speakers = np.unique([utterances[i].speaker for i in kept], return_inverse=True)[1]
        if len(set(speakers)) < 2:
            return {"gvd": Missing("it needs two speakers with two trial utterances each")}
        after, before = (dominance(arrays[n][kept], speakers) for n in ("anonymized", "original"))
        if min(after, before) < 1e-12:
            return {"gvd": Missing("the encoder tells no speakers apart")}
        return {"gvd": 10 * math.log10(after / before)}


def dominance(embeddings: Array, speakers: Array) -> float:
    """The gap between the similarity matrix's mean diagonal cell and its mean other cell."""
    first, second = np.triu_indices(len(speakers), 1)
    scores = (unit(embeddings) @ unit(embeddings).T)[first, second].round(9)
    counts = Counts.of(scores, speakers[first] == speakers[second])
    llrs = finite_llrs(counts)[np.unique(scores, return_inverse=True)[1]]
    size = speakers.max() + 1
    cell = speakers[first] * size + speakers[second]
    sums, pairs = (np.bincount(cell, w, size * size).reshape(size, size) for w in (llrs, None))
    similarity, diagonal = expit((sums + sums.T) / (pairs + pairs.T)), np.eye(size, dtype=bool)
    return float(abs(similarity[diagonal].mean() - similarity[~diagonal].mean()))


def _spread(speakers: Sequence[str]) -> list[int]:
    """The positions of equally many utterances of each speaker who has two."""
    counts = {name: n for name, n in Counter(speakers).items() if n > 1}
    chosen = set(sorted(counts)[: MOST_UTTERANCES // 2])
    room = dict.fromkeys(chosen, MOST_UTTERANCES // max(1, len(chosen)))
    kept = []
    for i, speaker in enumerate(speakers):
        if room.get(speaker):
            room[speaker] -= 1
            kept.append(i)
    return kept
