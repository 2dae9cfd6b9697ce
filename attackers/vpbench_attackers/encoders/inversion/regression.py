"""Ridge regression from anonymized frames to clear ones, with a correction for each target."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import eigh, solve

from vpbench import Array

# Both are shares of the inputs' mean sum of squares: over all groups, and in an average group.
SHARED_RIDGE, GROUP_RIDGE = 0.01, 0.5


class Sums:
    """All that a linear regression needs to know of its examples, whatever their number.

    Attributes:
        inputs: the sum of each input's outer product with itself, as [width, width].
        outputs: the sum of each input's outer product with its output, as [width, size].
    """

    def __init__(self, width: int, size: int) -> None:
        self.inputs = np.zeros((width, width))
        self.outputs = np.zeros((width, size))

    def add(self, inputs: Array, outputs: Array) -> None:
        """Adds examples, as [frames, width] and [frames, size]."""
        self.inputs += inputs.T @ inputs
        self.outputs += inputs.T @ outputs


def fit_maps(groups: Sequence[Sums]) -> Array:
    """Returns a matrix for each group, as [groups, width, size].

    One matrix is fitted to all examples. Each group's own is then pulled towards that one, and not
    towards zero, so a group with few examples loses nothing.
    """
    inputs = np.sum([group.inputs for group in groups], axis=0)
    outputs = np.sum([group.outputs for group in groups], axis=0)
    scale = (np.trace(inputs) / len(inputs) + 1e-9) * np.eye(len(inputs))
    shared = solve(inputs + SHARED_RIDGE * scale, outputs, assume_a="pos")
    if len(groups) == 1:
        return np.asarray(shared[None])
    maps = []
    for group in groups:
        unexplained = group.outputs - group.inputs @ shared
        ridge = GROUP_RIDGE * scale / len(groups)
        maps.append(shared + solve(group.inputs + ridge, unexplained, assume_a="pos"))
    return np.stack(maps)


def whitened_maps(maps: Array, groups: Sequence[Sums], size: int) -> Array:
    """The maps, followed by a whitening of the `size` directions that they predict best."""
    predicted = np.zeros((maps.shape[2], maps.shape[2]))
    for matrix, group in zip(maps, groups, strict=True):
        predicted += matrix.T @ group.inputs @ matrix
    axes, deviations = principal_axes(predicted, size)
    return np.asarray(maps @ (axes / deviations))


def principal_axes(covariance: Array, count: int) -> tuple[Array, Array]:
    """The `count` axes of most variance, as columns, and the deviation along each."""
    variances, axes = eigh(covariance)
    # An axis may point either way, and libraries differ in their choice.
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])
    floor = 1e-6 * variances[-1] + 1e-12
    return axes[:, -count:], np.sqrt(variances[-count:].clip(min=floor))
