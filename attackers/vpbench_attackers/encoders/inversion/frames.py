"""The frames of a frozen speech model, and how they are normalised for the regression."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from vpbench import Analysis, Array, Audio, CostHint
from vpbench.models import FrameModel, frames_cost


@dataclass
class Frames(Analysis):
    """The analysis that gives a frozen model's frames: [frames, layers, width], in half precision.

    Attributes:
        model: the folder of a wav2vec 2.0, WavLM, HuBERT or Whisper model.
        layers: the blocks whose outputs are taken.
    """

    model: Path
    layers: tuple[int, ...]

    def cost_hint(self) -> CostHint:
        return frames_cost(self.model, self.layers)

    @cached_property
    def network(self) -> FrameModel:
        return FrameModel(self.model, self.layers).to(self.device)

    @torch.no_grad()
    def features(self, audio: Audio) -> Array:
        frames: torch.Tensor = self.network(torch.from_numpy(audio)[None].to(self.device))
        return frames[0].half().cpu().numpy()


def single_precision(features: Array) -> Array:
    """A copy of stored frames, made many times quicker than by NumPy's astype."""
    return torch.from_numpy(features).to(torch.float32, copy=True).numpy()


def normalised(frames: Array) -> Array:
    """[frames, layers * width], with the utterance's mean removed and each layer of length 1.

    The mean holds the room and the target speaker more than the source speaker.
    """
    return unit_frames(frames - frames.mean(axis=0)).reshape(len(frames), -1)


def unit_frames(frames: Array) -> Array:
    """As `vpbench.dsp.unit`, but a frame may be all zeros, as in silence."""
    lengths = np.sqrt(np.einsum("...d,...d->...", frames, frames))
    return np.asarray(frames / (lengths[..., None] + np.float32(1e-6)))
