"""A small trained head on the frozen frames of a self-supervised (SSL) model or of Whisper."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from vpbench import Array, Audio, CostHint, Data, NeuralEncoder, Recipe
from vpbench.models import FrameModel, FramesModel, frames_cost, frames_errors, frames_width

RECIPE = Recipe(batch=64, rate=3e-3, chunk_seconds=2.0)
EMBEDDING = 192


class Head(nn.Module):
    """A learned mix of the layers, two convolutions, and attentive statistics pooling."""

    def __init__(self, layers: int, size: int, width: int) -> None:
        super().__init__()
        self.mix = nn.Parameter(torch.zeros(layers))
        self.norm = nn.BatchNorm1d(layers * size, affine=False)
        self.frames = nn.Sequential(
            nn.Dropout(0.1),
            nn.Conv1d(size, width, 1),
            nn.ReLU(),
            nn.BatchNorm1d(width),
            nn.Conv1d(width, width, 3, padding=1),
            nn.ReLU(),
            nn.BatchNorm1d(width),
        )
        self.attention = nn.Sequential(nn.Conv1d(width, 64, 1), nn.Tanh(), nn.Conv1d(64, width, 1))
        self.output = nn.Sequential(nn.BatchNorm1d(2 * width), nn.Linear(2 * width, EMBEDDING))

    def forward(self, layers: Tensor) -> Tensor:
        """Maps [batch, frames, layers, size] to embeddings."""
        normalised = self.norm(layers.flatten(2).transpose(1, 2)).unflatten(1, layers.shape[2:])
        frames = self.frames(torch.einsum("l,blst->bst", self.mix.softmax(0), normalised))
        weights = self.attention(frames).softmax(dim=2)
        mean = (weights * frames).sum(dim=2)
        variance = (weights * (frames - mean[..., None]).square()).sum(dim=2)
        embeddings: Tensor = self.output(torch.cat([mean, (variance + 1e-6).sqrt()], dim=1))
        return embeddings


@dataclass
class SSL(NeuralEncoder):
    """Frozen wav2vec 2.0, WavLM or Whisper frames, with a trained head.

    The frames are cached, at 2 bytes for each value: 280 MB an hour for a layer of width 768.

    model: a hub id or a Hugging Face folder.
    layers: which to mix. 0 is the input of the first transformer block, n the output of block n.
    width: of the head.
    train: keys of the recipe that differ from the default.
    """

    model: FramesModel = Path("facebook/wav2vec2-base-960h")
    layers: Annotated[tuple[Annotated[int, Field(ge=0)], ...], Field(min_length=1)] = (0, 2)
    width: Annotated[int, Field(ge=8)] = 256
    train: Recipe = Recipe()

    revision = 1
    knows = ()

    @property
    def recipe(self) -> Recipe:
        return self.train.over(RECIPE)

    def check(self, data: Data) -> Sequence[str]:
        return [*frames_errors(self.model, self.layers), *super().check(data)]

    def cost_hint(self) -> CostHint:
        fit = 1e-5 * self.width * self.recipe.epochs
        return replace(frames_cost(self.model, self.layers), fit_per_second=fit)

    @cached_property
    def frames(self) -> FrameModel:
        return FrameModel(self.model, self.layers).to(self.device)

    @torch.no_grad()
    def features(self, audio: Audio) -> Array:
        frames: Tensor = self.frames(torch.from_numpy(audio)[None].to(self.device))
        return frames[0].half().cpu().numpy()

    def network(self) -> nn.Module:
        return Head(len(self.layers), frames_width(self.model), self.width)

    def embed_tensor(self, audio: Tensor) -> Tensor:
        embeddings: Tensor = self.fitted(self.frames(audio))
        return embeddings
