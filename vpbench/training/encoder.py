"""The base of encoders that are a torch network, which any attacker's objective can train."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from vpbench.arrays import Array
from vpbench.data.audio import SAMPLE_RATE
from vpbench.models.weights import load_weights, save_weights
from vpbench.plugins.contracts import Encoder
from vpbench.plugins.inputs import Clip, Data, Training
from vpbench.training.chunks import audio_chunk, crop, recipe_errors
from vpbench.training.loop import Trainer
from vpbench.training.recipe import Objective, Recipe

SOURCES_ONLY = Objective()
LONGEST_PIECE_SECONDS = 60
WEIGHTS = "network.safetensors"


class NeuralEncoder(Encoder):
    """Define `network`. It gets [batch, samples], or [batch, frames, ...] of `features`."""

    #: Rows of `features` for each second of audio.
    frame_rate: float = 50.0

    uses_gpu = True

    @property
    def recipe(self) -> Recipe:
        return Recipe()

    def network(self) -> nn.Module:
        """A new network, as training starts from it."""
        raise NotImplementedError(f"{type(self).__name__} must define network")

    @property
    def parallel_fit(self) -> bool:
        return self.learns

    @property
    def supports_ddp(self) -> bool:
        return type(self).fit is NeuralEncoder.fit

    @property
    def has_gradients(self) -> bool:
        return not self.has_features or type(self).embed_tensor is not NeuralEncoder.embed_tensor

    def check(self, data: Data) -> Sequence[str]:
        return recipe_errors(self.recipe, data.train) if self.learns else ()

    def fit(self, training: Training, objective: Objective = SOURCES_ONLY) -> None:
        torch.manual_seed(training.seed)
        network = self.network()
        Trainer(network, self.chunk, self.recipe, objective, training, self.device).run()
        save_weights(training.folder / WEIGHTS, network)

    def load(self, folder: Path) -> None:
        self.fitted = load_weights(folder / WEIGHTS, self.network(), self.device)

    def chunk(self, clip: Clip, seconds: float, position: float) -> Array:
        """That many seconds of the network's input, from `position` between 0 and 1."""
        if self.has_features:
            return crop(clip.features(self), round(seconds * self.frame_rate), position)
        return audio_chunk(clip, seconds, position)

    def embed(self, clip: Clip) -> Array:
        if self.has_features:
            return embed_alone(self.fitted, clip.features(self), self.frame_rate, self.device)
        return embed_alone(self.fitted, clip.audio, SAMPLE_RATE, self.device)

    def embed_tensor(self, audio: Tensor) -> Tensor:
        if self.has_features:
            return super().embed_tensor(audio)
        embeddings: Tensor = self.fitted(audio)
        return embeddings


@torch.no_grad()
def embed_alone(network: nn.Module, inputs: Array, rate: float, device: str) -> Array:
    """In a batch of one, since padding changes an embedding. `rate` is the rows in a second."""
    inputs = crop(inputs, max(len(inputs), math.ceil(rate / 2)), 0)
    pieces = np.array_split(inputs, math.ceil(len(inputs) / rate / LONGEST_PIECE_SECONDS))
    embeddings = [network(torch.from_numpy(piece)[None].to(device).float()) for piece in pieces]
    return torch.cat(embeddings).mean(dim=0).cpu().numpy()
