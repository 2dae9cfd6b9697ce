"""A linear classifier of vectors, for probing what an embedding holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.linalg import eigh

from vpbench.arrays import Array, load_state, save_state

#: The ridges to choose from, as shares of the mean squared length of a standardised vector.
RIDGES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
FOLDS = 5


@dataclass(frozen=True)
class LinearClassifier:
    """Ridge regression on the classes, in which each class counts equally, however rare it is.

    It is fitted in closed form, and has no seed. Make one with `fit`, and call it on vectors.

    Attributes:
        weights: [size, classes].
        offsets: [classes].
    """

    weights: Array
    offsets: Array

    @classmethod
    def fit(
        cls, vectors: Array, classes: Sequence[int], speakers: Sequence[str]
    ) -> "LinearClassifier":
        """Returns the classifier, with the ridge that does best on speakers who are held out.

        Args:
            vectors: [vectors, size]. The time grows with the cube of their number, so give at most
                a few thousand.
            classes: the class of each, counted from 0.
            speakers: the speaker of each.
        """
        mean, scale = vectors.mean(axis=0), vectors.std(axis=0) + 1e-6
        standard = ((vectors - mean) / scale).astype(np.float32)
        products = (standard @ standard.T).astype(np.float64) / standard.shape[1]
        wanted = np.eye(max(classes) + 1)[list(classes)]

        fold_of = np.unique(speakers, return_inverse=True)[1] % FOLDS
        hits = np.zeros(len(RIDGES))
        for fold in np.unique(fold_of) if fold_of.any() else ():
            held, rest = fold_of == fold, fold_of != fold
            worth = wanted[held] / wanted.sum(axis=0).clip(min=1)
            solutions = _solutions(products[np.ix_(rest, rest)], wanted[rest], RIDGES)
            for i, (mix, offsets) in enumerate(solutions):
                guesses = (products[np.ix_(held, rest)] @ mix + offsets).argmax(axis=1)
                hits[i] += worth[np.arange(len(guesses)), guesses].sum()
        best = len(RIDGES) - 1 - int(hits[::-1].argmax())  # of equals, the largest
        ((mix, offsets),) = _solutions(products, wanted, [RIDGES[best]])
        weights = standard.T @ mix / standard.shape[1] / scale[:, None]
        return cls(weights, offsets - mean @ weights)

    def __call__(self, vectors: Array) -> Array:
        """Returns a score for each class, as [..., classes]. The highest is the prediction.

        Args:
            vectors: [..., size].
        """
        return np.asarray(vectors @ self.weights + self.offsets)

    def save(self, file: Path) -> None:
        """Writes it to a safetensors file.

        Args:
            file: where to write.
        """
        save_state(file, vars(self))

    @classmethod
    def load(cls, file: Path) -> "LinearClassifier":
        """Returns a classifier that was saved.

        Args:
            file: one that `save` wrote.
        """
        return cls(**load_state(file))


def _solutions(
    products: Array, wanted: Array, ridges: Sequence[float]
) -> list[tuple[Array, Array]]:
    """For each ridge, the weight of each example in the solution, and the offsets.

    Args:
        products: the examples' dot products with each other.
        wanted: [examples, classes], with a 1 at each example's class.
        ridges: the penalties.
    """
    share = (wanted / wanted.sum(axis=0).clip(min=1)).sum(axis=1)
    share /= share.sum()
    # Centred on the mean in which the classes count equally, so that the offsets are not penalised.
    with_mean, prior = products @ share, share @ wanted
    centred = products - with_mean - with_mean[:, None] + share @ with_mean
    roots = np.sqrt(share * len(share))[:, None]
    values, axes = eigh(roots * centred * roots.T)
    projected = axes.T @ (roots * (wanted - prior))
    solutions = []
    for ridge in ridges:
        mix = roots * (axes @ (projected / (values + ridge)[:, None]))
        mix -= share[:, None] * mix.sum(axis=0)
        solutions.append((mix, prior - with_mean @ mix))
    return solutions
