"""Within-class covariance normalisation: the closed-form way to learn a speaker embedding."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from vpbench.arrays import Array, load_state, save_state


@dataclass(frozen=True)
class Whitening:
    """Shrinks the directions in which one class's vectors vary, and so stresses the others."""

    mean: Array
    matrix: Array

    @classmethod
    def fit(
        cls, vectors: Array, labels: Sequence[str], shrinkage: float, standardise: bool
    ) -> "Whitening":
        """`shrinkage`, from 0 to 1, pulls the covariance towards a multiple of the identity."""
        vectors = vectors.astype(np.float64)
        mean, size = vectors.mean(axis=0), vectors.shape[1]
        scale = vectors.std(axis=0) + 1e-6 if standardise else np.ones(size)
        vectors = (vectors - mean) / scale
        residuals = (
            vectors - class_means(vectors, labels)[np.unique(labels, return_inverse=True)[1]]
        )
        within = residuals.T @ residuals / len(residuals)
        floor = shrinkage * np.trace(within) / size + 1e-10
        lower = cholesky((1 - shrinkage) * within + floor * np.eye(size), lower=True)
        matrix = solve_triangular(lower, np.diag(1 / scale), lower=True).T
        return cls(mean.astype(np.float32), matrix.astype(np.float32))

    def __call__(self, vectors: Array) -> Array:
        return np.asarray((vectors - self.mean) @ self.matrix)

    def save(self, file: Path) -> None:
        save_state(file, vars(self))

    @classmethod
    def load(cls, file: Path) -> "Whitening":
        return cls(**load_state(file))


def class_means(vectors: Array, labels: Sequence[str]) -> Array:
    """A row for each label, in sorted order."""
    _, index, counts = np.unique(labels, return_inverse=True, return_counts=True)
    sums = np.zeros((len(counts), vectors.shape[1]))
    np.add.at(sums, index, vectors)
    return np.asarray(sums / counts[:, None])
