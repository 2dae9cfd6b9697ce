"""The gain of voice distinctiveness (Noé et al. 2020)."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from vpbench import Array, Clip, Encoder, Measures, Missing, UtilityMetric, Utterance
from vpbench.dsp import calibrated_llrs, unit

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
        kept = _sample([utterance.speaker for utterance in utterances])
        speakers = np.unique([utterances[i].speaker for i in kept], return_inverse=True)[1]
        if len(set(speakers)) < 2:
            return {"gvd": Missing("it needs two speakers with two trial utterances each")}
        after = dominance(arrays["anonymized"][kept], speakers)
        before = dominance(arrays["original"][kept], speakers)
        if min(after, before) < 1e-12:
            return {"gvd": Missing("the encoder tells no speakers apart")}
        return {"gvd": 10 * math.log10(after / before)}


def dominance(embeddings: Array, speakers: Array) -> float:
    """The gap between the similarity matrix's mean diagonal cell and its mean other cell."""
    first, second = np.triu_indices(len(speakers), 1)
    scores = (unit(embeddings) @ unit(embeddings).T)[first, second].round(9)
    llrs = calibrated_llrs(scores, speakers[first] == speakers[second])
    size = speakers.max() + 1
    cell = speakers[first] * size + speakers[second]
    sums = np.bincount(cell, weights=llrs, minlength=size * size).reshape(size, size)
    pairs = np.bincount(cell, minlength=size * size).reshape(size, size)
    similarity = expit((sums + sums.T) / (pairs + pairs.T))
    diagonal = np.eye(size, dtype=bool)
    return float(abs(similarity[diagonal].mean() - similarity[~diagonal].mean()))


def _sample(speakers: Sequence[str]) -> list[int]:
    """The positions of the utterances to score, up to an equal limit for each speaker with two."""
    repeated = [speaker for speaker, count in Counter(speakers).items() if count > 1]
    chosen = sorted(repeated)[: MOST_UTTERANCES // 2]
    room = dict.fromkeys(chosen, MOST_UTTERANCES // max(1, len(chosen)))
    kept = []
    for i, speaker in enumerate(speakers):
        if room.get(speaker):
            room[speaker] -= 1
            kept.append(i)
    return kept
