"""The back end that the built-in attackers share: whitening, cosine and score normalisation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from vpbench import Array, Attacker, Clip, Data, Encoder, Training
from vpbench.dsp import Whitening, paired_products, unit
from vpbench.models import load_state, save_state
from vpbench.training import speaker_errors

# The cohort is a sample of training utterances, against which scores are normalised.
LARGEST_COHORT = 4000
VECTORS_AT_ONCE = 1024

Shrinkage = Annotated[float, Field(gt=0, le=1)]
Nearest = Annotated[int, Field(ge=0)]


@dataclass
class CosineAttacker(Attacker):
    """An attacker that compares an encoder's embeddings by their cosine.

    Attributes:
        encoder: gives the embeddings.
        whiten: the shrinkage of a whitening by the within-speaker covariance, or None for none.
        snorm: for adaptive symmetric normalisation (s-norm, Matejka et al. 2017), the number of
            nearest cohort utterances that each side of a trial is judged against. 0 for none.
        normalise: whether each embedding gets length 1 before the enrolment's are averaged.
    """

    encoder: Encoder
    whiten: Shrinkage | None = None
    snorm: Nearest = 0
    normalise: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        if self.snorm == 1:
            raise ValueError("snorm is 0 for none, or else at least 2")
        self.whitening: Whitening | None = None

    def check(self, data: Data) -> Sequence[str]:
        return speaker_errors(data.train) if self.learns else ()

    def fit_back_end(self, training: Training) -> None:
        """Saves the whitening and the cohort. The encoder must be fitted and loaded by then."""
        if not (self.whiten or self.snorm):
            return
        clips = training.clips
        rng = np.random.default_rng(training.seed)
        cohort = np.sort(rng.permutation(len(clips))[:LARGEST_COHORT])
        if self.whiten:
            vectors = np.stack([self.encoder.embed(clip) for clip in clips])
            speakers = [clip.utterance.speaker for clip in clips]
            whitening = Whitening.fit(vectors, speakers, self.whiten, standardise=False)
            whitening.save(training.folder / "back-end.safetensors")
            vectors = whitening(vectors[cohort])
        else:
            vectors = np.stack([self.encoder.embed(clips[i]) for i in cohort])
        save_state(training.folder / "cohort.safetensors", {"cohort": vectors})

    def load(self, folder: Path) -> None:
        if self.whiten:
            self.whitening = Whitening.load(folder / "back-end.safetensors")
        if self.snorm:
            self.cohort = load_state(folder / "cohort.safetensors")["cohort"]

    def embed(self, clip: Clip) -> Array:
        vector = self.encoder.embed(clip)
        return self.whitening(vector) if self.whitening else vector

    def score(self, enrolments: Sequence[Array], trials: Array, pairs: Array) -> Array:
        if not self.snorm:
            if self.normalise:
                enrolments = [unit(embeddings) for embeddings in enrolments]
            return super().score(enrolments, trials, pairs)
        models = unit(np.stack([unit(embeddings).mean(axis=0) for embeddings in enrolments]))
        trials = unit(trials)
        cosines = paired_products(models, trials, pairs)
        total = np.zeros(len(pairs))
        for vectors, index in ((models, pairs[:, 0]), (trials, pairs[:, 1])):
            mean, deviation = _nearest_statistics(vectors, unit(self.cohort), self.snorm)
            total += (cosines - mean[index]) / (deviation[index] + 1e-6)
        return total / 2


def _nearest_statistics(vectors: Array, cohort: Array, count: int) -> tuple[Array, Array]:
    """The mean and deviation of each vector's `count` highest cosines with the cohort."""
    blocks = []
    for start in range(0, len(vectors), VECTORS_AT_ONCE):
        cosines = np.sort(vectors[start : start + VECTORS_AT_ONCE] @ cohort.T)
        blocks.append(cosines[:, -count:].copy())  # a view would keep all of them in memory
    nearest = np.concatenate(blocks)
    return nearest.mean(axis=1), nearest.std(axis=1)
