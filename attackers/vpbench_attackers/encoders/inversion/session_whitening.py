"""Within-speaker whitening for vectors that are longer than there are vectors to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from vpbench import Array

MOST_DIRECTIONS = 1000


@dataclass(frozen=True)
class SessionWhitening:
    """Does what `vpbench.dsp.Whitening` does, but never forms the covariance matrix.

    That matrix would take gigabytes. Only the directions in which a speaker's utterances vary most
    are shrunk, and those come from the dot products between the utterances.

    Attributes:
        mean: [size], which is subtracted first.
        directions: [directions, size], each of length 1.
        removed: [directions], the share that is taken away along each.
    """

    mean: Array
    directions: Array
    removed: Array

    @classmethod
    def fit(cls, vectors: Array, speakers: Sequence[str], shrinkage: float) -> "SessionWhitening":
        """Returns the whitening of [vectors, size], with the shrinkage of `Whitening.fit`."""
        residuals, labels = vectors.copy(), np.array(speakers)
        for speaker in set(speakers):
            residuals[labels == speaker] -= vectors[labels == speaker].mean(axis=0)
        products = (residuals @ residuals.T).astype(np.float64)
        squares, mixes = eigh(products)
        kept = np.flatnonzero(squares > 1e-6 * squares[-1] + 1e-12)[-MOST_DIRECTIONS:]
        directions = (mixes[:, kept] / np.sqrt(squares[kept])).T.astype(np.float32) @ residuals
        floor = shrinkage * np.trace(products) / vectors.shape[1]
        left = np.sqrt(floor / (floor + (1 - shrinkage) * squares[kept]))
        return cls(vectors.mean(axis=0), directions, (1 - left).astype(np.float32))

    def __call__(self, vectors: Array) -> Array:
        """Returns the whitened vectors, as [..., size]."""
        centred = vectors - self.mean
        return np.asarray(centred - (centred @ self.directions.T * self.removed) @ self.directions)
