"""A target's speech as a table from content frames to WORLD rows, and speech made from it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from vpbench import Array, Audio
from vpbench_anonymizers.conversion.world import ENVELOPE, LOG_F0, VOICED, synthesise

PIECE, FEW = 512, 8  # frames that are matched at once, and whose neighbours fit a CPU's cache
RIDGE = 0.02
CONTRAST = 1.25  # an average of envelopes is flatter than any of them


@dataclass(frozen=True)
class PitchRange:
    """Of log F0, by percentiles, which octave errors hardly move."""

    middle: float
    spread: float

    @classmethod
    def of(cls, rows: Array) -> "PitchRange":
        voiced = rows[..., VOICED] > 0
        log_f0 = rows[..., LOG_F0][voiced] if voiced.any() else rows[..., LOG_F0]
        low, middle, high = np.percentile(log_f0, [16, 50, 84]).tolist()
        return cls(middle, max((high - low) / 2, 0.02))

    def standardise(self, log_f0: Array) -> Array:
        return ((log_f0 - self.middle) / self.spread).clip(-3, 3)

    def restore(self, standardised: Array) -> Array:
        return standardised * self.spread + self.middle


def paired(rows: Array, frames: int) -> Array:
    """[frames, 2, columns]: the two rows in the middle of each content frame."""
    return rows[np.minimum(1 + np.arange(2 * frames), len(rows) - 1)].reshape(frames, 2, -1)


def intonation(pitch: Array, frames: int) -> Array:
    """[frames, 2]: log F0, standardised for the utterance."""
    return PitchRange.of(pitch).standardise(paired(pitch, frames)[..., LOG_F0])


def speak(pairs: Array) -> Audio:
    """From [frames, 2, columns]. The first row stands for the one that `paired` leaves out."""
    rows = pairs.reshape(-1, pairs.shape[2])
    return synthesise(np.concatenate([rows[:1], rows]))


def sharpened(pairs: Array, mean: Array, contrast: float = CONTRAST) -> Array:
    """Moves the envelopes away from the speaker's `mean` row."""
    result = pairs.copy()
    result[..., ENVELOPE] += (contrast - 1) * (pairs - mean)[..., ENVELOPE]
    return result


class Voice:
    """`frames` are content frames, and `values` what the vocoder takes for each."""

    def __init__(self, frames: Tensor, values: Tensor) -> None:
        self.keys, self.values = torch.nn.functional.normalize(frames, dim=1), values
        self.bytes = frames.nbytes + values.nbytes

    def match(self, frames: Tensor, neighbours: int, weighted: bool) -> Array:
        """For each frame, the mean of the values of its nearest target frames by cosine."""
        means = []
        for piece in torch.nn.functional.normalize(frames, dim=1).split(PIECE):
            nearest = (piece @ self.keys.T).topk(min(neighbours, len(self.keys))).indices
            weights = self._rebuilding(piece, nearest) if weighted else torch.ones_like(nearest)
            weights = weights / weights.sum(dim=1, keepdim=True)
            means.append(torch.einsum("nk,nk...->n...", weights, self.values[nearest]))
        return torch.cat(means).cpu().numpy()

    def _rebuilding(self, frames: Tensor, nearest: Tensor) -> Tensor:
        """The weights with which neighbours best add up to the frame (Roweis and Saul 2000)."""
        grams, size = [], FEW if frames.is_cpu else PIECE
        for few, chosen in zip(frames.split(size), nearest.split(size), strict=True):
            offsets = torch.nn.functional.embedding(chosen, self.keys).sub_(few[:, None])
            grams.append(offsets @ offsets.mT)
        gram = torch.cat(grams)
        diagonal = gram.diagonal(dim1=1, dim2=2)
        diagonal += RIDGE * diagonal.mean(dim=1, keepdim=True) + 1e-6
        weights: Tensor = torch.linalg.solve(gram, torch.ones_like(diagonal))
        return weights
