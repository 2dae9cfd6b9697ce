"""What is said, as the frames of a self-supervised model at 50 Hz."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

from vpbench import Analysis, Array, Audio
from vpbench.models import FrameModel


@dataclass
class Content(Analysis):
    """[frames, layers, width], in half precision. With `raw`, the level is left alone."""

    model: Path
    layers: tuple[int, ...]
    raw: bool = False

    @cached_property
    def network(self) -> FrameModel:
        return FrameModel(self.model, self.layers, self.raw).to(self.device)

    @torch.no_grad()
    def features(self, audio: Audio) -> Array:
        frames: Tensor = self.network(torch.from_numpy(audio)[None].to(self.device))
        return frames[0].half().cpu().numpy()
