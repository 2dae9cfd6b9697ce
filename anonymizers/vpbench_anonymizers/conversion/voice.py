"""A target's speech as a table from content frames to WORLD rows, and speech made from it.

A content frame lasts 20 ms and a WORLD row 10 ms, so each frame has a pair of rows.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding, normalize

from vpbench import Array, Audio
from vpbench_anonymizers.conversion.world import ENVELOPE, LOG_F0, VOICED, synthesise

PIECE, FEW = 512, 8  # frames that are matched at once, and whose neighbours fit a CPU's cache
RIDGE = 0.02
CONTRAST = 1.25  # an average of envelopes is flatter than any of them


@dataclass(frozen=True)
class PitchRange:
    """A speaker's range of log F0, from percentiles, which octave errors hardly move."""

    middle: float
    spread: float

    @classmethod
    def of(cls, rows: Array) -> "PitchRange":
        """Measures it on the voiced WORLD rows, or on all if none is voiced."""
        voiced = rows[..., VOICED] > 0
        log_f0 = rows[..., LOG_F0][voiced] if voiced.any() else rows[..., LOG_F0]
        low, middle, high = np.percentile(log_f0, [16, 50, 84]).tolist()
        return cls(middle, max((high - low) / 2, 0.02))

    def standardise(self, log_f0: Array) -> Array:
        """Returns log F0 in spreads from the middle, at most three."""
        return ((log_f0 - self.middle) / self.spread).clip(-3, 3)

    def restore(self, standardised: Array) -> Array:
        """Returns the log F0 that a standardised contour has in this range."""
        return standardised * self.spread + self.middle


def paired(rows: Array, frames: int) -> Array:
    """Returns the two rows in the middle of each content frame, as [frames, 2, columns]."""
    return rows[np.minimum(1 + np.arange(2 * frames), len(rows) - 1)].reshape(frames, 2, -1)


def intonation(pitch: Array, frames: int) -> Array:
    """Returns log F0 as [frames, 2], standardised by the utterance's own range."""
    return PitchRange.of(pitch).standardise(paired(pitch, frames)[..., LOG_F0])


def speak(pairs: Array) -> Audio:
    """Synthesises speech from pairs of rows, [frames, 2, columns].

    The first row is doubled, to stand for the one that `paired` leaves out.
    """
    rows = pairs.reshape(-1, pairs.shape[2])
    return synthesise(np.concatenate([rows[:1], rows]))


def sharpened(pairs: Array, mean: Array, contrast: float = CONTRAST) -> Array:
    """Moves the envelopes away from the speaker's `mean` row."""
    result = pairs.copy()
    result[..., ENVELOPE] += (contrast - 1) * (pairs - mean)[..., ENVELOPE]
    return result


class Voice:
    """A target speaker's content frames, each with the values that the vocoder takes for it.

    The values are a pair of rows for WORLD, and the frame itself for HiFi-GAN.
    """

    def __init__(self, frames: Tensor, values: Tensor) -> None:
        self.keys, self.values = normalize(frames, dim=1), values
        self.bytes = frames.nbytes + values.nbytes

    def match(self, frames: Tensor, neighbours: int, weighted: bool) -> Array:
        """Returns, for each frame, the mean value of its nearest target frames by cosine.

        With `weighted`, the mean has the weights that best rebuild the frame from those neighbours.
        """
        means = []
        for piece in normalize(frames, dim=1).split(PIECE):
            nearest = (piece @ self.keys.T).topk(min(neighbours, len(self.keys))).indices
            weights = self._linear_weights(piece, nearest) if weighted else torch.ones_like(nearest)
            weights = weights / weights.sum(dim=1, keepdim=True)
            means.append(torch.einsum("nk,nk...->n...", weights, self.values[nearest]))
        return torch.cat(means).cpu().numpy()

    def _linear_weights(self, frames: Tensor, nearest: Tensor) -> Tensor:
        """Returns the weights of locally linear embedding (Roweis and Saul 2000), unnormalised."""
        size = FEW if frames.is_cpu else PIECE
        grams = []
        for few, chosen in zip(frames.split(size), nearest.split(size), strict=True):
            offsets = embedding(chosen, self.keys).sub_(few[:, None])
            grams.append(offsets @ offsets.mT)
        gram = torch.cat(grams)
        diagonal = gram.diagonal(dim1=1, dim2=2)
        diagonal += RIDGE * diagonal.mean(dim=1, keepdim=True) + 1e-6
        weights: Tensor = torch.linalg.solve(gram, torch.ones_like(diagonal))
        return weights
