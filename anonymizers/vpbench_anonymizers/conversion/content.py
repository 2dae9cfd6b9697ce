"""What is said, as the frames of a self-supervised model at 50 Hz."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

from vpbench import Analysis, Array, Audio, CostHint
from vpbench.models import FrameModel, frames_cost


@dataclass
class Content(Analysis):
    """The analysis that gives content frames: [frames, layers, width], in half precision.

    Attributes:
        model: the folder of a wav2vec 2.0, WavLM, HuBERT or Whisper model.
        layers: the blocks whose outputs are taken.
        raw: leaves the audio's level as it is, which the published HiFi-GAN expects.
    """

    model: Path
    layers: tuple[int, ...]
    raw: bool = False

    def cost_hint(self) -> CostHint:
        return frames_cost(self.model, self.layers)

    @cached_property
    def network(self) -> FrameModel:
        return FrameModel(self.model, self.layers, self.raw).to(self.device)

    @torch.no_grad()
    def features(self, audio: Audio) -> Array:
        frames: Tensor = self.network(torch.from_numpy(audio)[None].to(self.device))
        return frames[0].half().cpu().numpy()
