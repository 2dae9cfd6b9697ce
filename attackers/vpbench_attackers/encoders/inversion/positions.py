"""Takes out of each frame what it owes to its position in the utterance."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from vpbench import Array
from vpbench_attackers.encoders.inversion.frames import single_precision

PERIOD = 1500  # frames, after which Whisper's positions begin again
PRIOR_FRAMES = 5  # keeps a position that few utterances reach from learning their words


@dataclass(frozen=True)
class PositionOffsets:
    """How far the mean frame at each position lies from the mean of all frames.

    Whisper adds the position to each frame. That is the easiest thing to predict, and says nothing
    of the speaker. Its blocks change what was added, so the offsets have to be measured.

    Attributes:
        offsets: [PERIOD, layers, width].
    """

    offsets: Array

    @classmethod
    def fit(cls, utterances: Iterable[Array]) -> "PositionOffsets":
        """Returns the offsets of some utterances, each as [frames, layers, width]."""
        sums, counts = None, np.zeros((PERIOD, 1, 1), np.float32)
        for features in utterances:
            frames = single_precision(features[:PERIOD])
            if sums is None:
                sums = np.zeros((PERIOD, *frames.shape[1:]), np.float32)
            sums[: len(frames)] += frames
            counts[: len(frames)] += 1
        assert sums is not None
        overall = sums.sum(axis=0) / counts.sum()
        return cls((sums - counts * overall) / (counts + PRIOR_FRAMES))

    def removed(self, features: Array) -> Array:
        """Returns an utterance's [frames, layers, width] less the offsets."""
        frames = single_precision(features)
        for start in range(0, len(frames), PERIOD):
            window = frames[start : start + PERIOD]
            window -= self.offsets[: len(window)]
        return frames
