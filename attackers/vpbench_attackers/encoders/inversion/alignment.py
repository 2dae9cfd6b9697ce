"""Finds the clear frame behind each anonymized one, by dynamic time warping."""

import numpy as np

from vpbench import Array

#: What it costs, in cosine, to move on by 0, 1, 2 or 3 clear frames. So timing that a system
#: leaves alone is not bent to fit noise.
STEP_COSTS = np.array([0.1, 0.0, 0.1, 0.2], np.float32)


def align(anonymized: Array, clear: Array) -> Array:
    """Returns the index of a clear frame for each anonymized frame, in rising order.

    The path may begin and end anywhere in the clear frames.

    Args:
        anonymized: [frames, width], each of length 1.
        clear: the same, with any number of frames.
    """
    cosines = anonymized @ clear.T
    steps = np.zeros(cosines.shape, np.int8)
    arrivals = np.full((len(STEP_COSTS), len(clear)), -np.inf, np.float32)
    totals = cosines[0]
    for frame in range(1, len(anonymized)):
        for step, cost in enumerate(STEP_COSTS[: len(clear)]):
            arrivals[step, step:] = totals[: len(clear) - step] - cost
        steps[frame] = arrivals.argmax(axis=0)
        totals = arrivals.max(axis=0) + cosines[frame]

    path = np.zeros(len(anonymized), np.int64)
    path[-1] = totals.argmax()
    for frame in range(len(anonymized) - 1, 0, -1):
        path[frame - 1] = path[frame] - steps[frame, path[frame]]
    return path
