"""Perturbs long audio in pieces, so that memory does not grow with its length."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from vpbench import SAMPLE_RATE, Audio

OVERLAP = SAMPLE_RATE // 10
SHORTEST = SAMPLE_RATE // 2  # some encoders cannot take less


def in_pieces(
    perturb: Callable[[Tensor], Tensor], audio: Audio, seconds: float, device: str
) -> Audio:
    """Applies `perturb`, from [1, samples] to the same, to equal pieces of at most `seconds`.

    Neighbours are cross-faded, so a bound on the perturbation holds for the whole.
    """
    count = math.ceil(len(audio) / (seconds * SAMPLE_RATE - OVERLAP))
    output = np.empty_like(audio)
    fade = np.linspace(0, 1, OVERLAP, dtype=np.float32)
    edges = [len(audio) * i // count for i in range(count + 1)]
    for start, stop in pairwise(edges):
        piece = audio[max(0, start - OVERLAP) : stop]
        repeated = np.resize(piece, max(len(piece), SHORTEST))
        perturbed = perturb(torch.from_numpy(repeated)[None].to(device))[0].detach().cpu().numpy()
        if start:
            shared = output[start - OVERLAP : start]
            shared += fade * (perturbed[:OVERLAP] - shared)
        output[start:stop] = perturbed[len(piece) - (stop - start) : len(piece)]
    return output
