"""Within-class covariance normalisation: the closed-form way to learn a speaker embedding."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from vpbench.arrays import Array, load_state, save_state


@dataclass(frozen=True)
class Whitening:
    """A linear map that shrinks the directions in which the vectors of one class vary.

    With speakers as the classes, it stresses what tells speakers apart. This is known as
    within-class covariance normalisation. Make one with `fit`, and call it on vectors.

    Attributes:
        mean: [size], which is subtracted first.
        matrix: [size, size], by which the result is multiplied.
    """

    mean: Array
    matrix: Array

    @classmethod
    def fit(
        cls, vectors: Array, labels: Sequence[str], shrinkage: float, standardise: bool
    ) -> "Whitening":
        """Returns the whitening of some labelled vectors.

        Args:
            vectors: [vectors, size].
            labels: the class of each vector, such as its speaker.
            shrinkage: from 0 to 1, how far the covariance is pulled towards a multiple of the
                identity. Use more where there are few vectors.
            standardise: whether each dimension is first scaled to unit variance.
        """
        vectors = vectors.astype(np.float64)
        mean, size = vectors.mean(axis=0), vectors.shape[1]
        scale = vectors.std(axis=0) + 1e-6 if standardise else np.ones(size)
        vectors = (vectors - mean) / scale
        classes = np.unique(labels, return_inverse=True)[1]
        residuals = vectors - class_means(vectors, labels)[classes]
        within = residuals.T @ residuals / len(residuals)
        floor = shrinkage * np.trace(within) / size + 1e-10
        lower = cholesky((1 - shrinkage) * within + floor * np.eye(size), lower=True)
        matrix = solve_triangular(lower, np.diag(1 / scale), lower=True).T
        return cls(mean.astype(np.float32), matrix.astype(np.float32))

    def __call__(self, vectors: Array) -> Array:
        """Returns the whitened vectors.

        Args:
            vectors: [..., size].
        """
        return np.asarray((vectors - self.mean) @ self.matrix)

    def save(self, file: Path) -> None:
        """Writes it to a safetensors file.

        Args:
            file: where to write.
        """
        save_state(file, vars(self))

    @classmethod
    def load(cls, file: Path) -> "Whitening":
        """Returns a whitening that was saved.

        Args:
            file: one that `save` wrote.
        """
        return cls(**load_state(file))


def class_means(vectors: Array, labels: Sequence[str]) -> Array:
    """The mean vector of each label, in the labels' sorted order."""
    _, index, counts = np.unique(labels, return_inverse=True, return_counts=True)
    sums = np.zeros((len(counts), vectors.shape[1]))
    np.add.at(sums, index, vectors)
    return np.asarray(sums / counts[:, None])
