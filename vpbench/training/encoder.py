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
    """A speaker encoder that is a torch network, which vpbench trains. Define `network`.

    The network maps audio [batch, samples] to embeddings [batch, size]. If the class defines
    `features`, it gets those instead, as [batch, frames, ...]. The training resumes after a kill,
    and works with `--ranks`.

    Attributes:
        frame_rate: the rows of `features` for each second of audio.
        fitted: the trained network, after `load`.
    """

    frame_rate: float = 50.0

    uses_gpu = True

    @property
    def recipe(self) -> Recipe:
        """The settings of its training. Override it to change them."""
        return Recipe()

    def network(self) -> nn.Module:
        """Returns a new network, from which training starts or into which weights are loaded."""
        raise NotImplementedError(f"{type(self).__name__} must define network")

    @property
    def parallel_fit(self) -> bool:
        """Whether `fit` gets several torch threads. It does if the encoder learns."""
        return self.learns

    @property
    def supports_ddp(self) -> bool:
        """Whether `--ranks` may train it in several processes. It may unless `fit` is replaced."""
        return type(self).fit is NeuralEncoder.fit

    @property
    def has_gradients(self) -> bool:
        """Whether `embed_tensor` works. With `features`, only if the class defines it too."""
        return not self.has_features or type(self).embed_tensor is not NeuralEncoder.embed_tensor

    def check(self, data: Data) -> Sequence[str]:
        """Returns the reasons why the recipe cannot train on `data.train`.

        Args:
            data: the protocol's utterances.
        """
        return recipe_errors(self.recipe, data.train) if self.learns else ()

    def fit(self, training: Training, objective: Objective = SOURCES_ONLY) -> None:
        """Trains a new network to tell the speakers apart, and saves its weights.

        Args:
            training: the speech, the folders and the seed.
            objective: what to do about target speakers. By default they are ignored.

        Raises:
            TrainingError: if the training diverges or collapses.
        """
        torch.manual_seed(training.seed)
        network = self.network()
        # `Chunks` reads faster for a GPU if it knows that the chunks are plain audio.
        is_plain = getattr(self.chunk, "__func__", None) is NeuralEncoder.chunk
        chunker = audio_chunk if is_plain and not self.has_features else self.chunk
        Trainer(network, chunker, self.recipe, objective, training, self.device).run()
        save_weights(training.folder / WEIGHTS, network)

    def load(self, folder: Path) -> None:
        """Loads the trained network as `fitted`.

        Args:
            folder: holds what `fit` saved.
        """
        self.fitted = load_weights(folder / WEIGHTS, self.network(), self.device)

    def chunk(self, clip: Clip, seconds: float, position: float) -> Array:
        """Returns one training example. Override it to augment the speech.

        Args:
            clip: the utterance to cut it from.
            seconds: its length.
            position: where it lies, from 0 for the start of the clip to 1 for its end.
        """
        if self.has_features:
            return crop(clip.features(self), round(seconds * self.frame_rate), position)
        return audio_chunk(clip, seconds, position)

    def embed(self, clip: Clip) -> Array:
        """Returns the trained network's embedding of a whole utterance.

        Args:
            clip: the utterance.
        """
        if self.has_features:
            return embed_alone(self.fitted, clip.features(self), self.frame_rate, self.device)
        return embed_alone(self.fitted, clip.audio, SAMPLE_RATE, self.device)

    def embed_tensor(self, audio: Tensor) -> Tensor:
        """Returns embeddings [batch, size] with gradients.

        Args:
            audio: [batch, samples].
        """
        if self.has_features:
            return super().embed_tensor(audio)
        embeddings: Tensor = self.fitted(audio)
        return embeddings


@torch.no_grad()
def embed_alone(network: nn.Module, inputs: Array, rate: float, device: str) -> Array:
    """Returns a network's embedding of one utterance, in a batch of one so that nothing is padded.

    An input under half a second is repeated. One over a minute is cut into equal pieces, whose
    embeddings are averaged.

    Args:
        network: maps a batch of inputs to a batch of embeddings. It should be in evaluation mode.
        inputs: audio [samples], or features [frames, ...].
        rate: the rows of `inputs` for each second.
        device: that of the network.
    """
    inputs = crop(inputs, max(len(inputs), math.ceil(rate / 2)), 0)
    pieces = np.array_split(inputs, math.ceil(len(inputs) / rate / LONGEST_PIECE_SECONDS))
    embeddings = [network(torch.from_numpy(piece)[None].to(device).float()) for piece in pieces]
    return torch.cat(embeddings).mean(dim=0).cpu().numpy()
