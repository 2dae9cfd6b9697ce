"""Speaker embeddings from the statistics of a Whisper encoder's frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor
from whisper.model import AudioEncoder

from vpbench import Array, Audio, CostHint, Data
from vpbench.dsp import at_standard_level
from vpbench.models import (
    WhisperModel,
    check_whisper,
    dimensions,
    encoder_layers,
    load_whisper,
    log_mel,
)
from vpbench_attackers.backend import Shrinkage
from vpbench_attackers.encoders.whitened import WhitenedEncoder

Layer = Annotated[int, Field(ge=0)]


@dataclass
class WhisperStats(WhitenedEncoder):
    """Mean and deviation of a Whisper layer, whitened by the within-speaker covariance.

    It is fitted on data.train, in seconds.

    model: a hub id, an official name, a Hugging Face folder or an OpenAI .pt file.
    layer: 0 is the convolutional stem, and n the output of block n. A list puts several side by
        side.
    drop_quiet: the share of frames, the quietest, that is left out.
    shrinkage: pulls the covariance towards the identity.
    """

    model: WhisperModel = Path("openai/whisper-tiny")
    layer: Layer | Annotated[tuple[Layer, ...], Field(min_length=1)] = 0
    drop_quiet: Annotated[float, Field(ge=0, lt=1)] = 0.3
    shrinkage: Shrinkage = 0.1

    revision = 1
    knows = ()

    @property
    def layers(self) -> tuple[int, ...]:
        return (self.layer,) if isinstance(self.layer, int) else self.layer

    def check(self, data: Data) -> Sequence[str]:
        if errors := check_whisper(self.model):
            return errors
        blocks = dimensions(self.model).n_audio_layer
        if max(self.layers) > blocks:
            return [f"layer is {max(self.layers)}, but the model has {blocks} blocks"]
        return super().check(data)

    def cost_hint(self) -> CostHint:
        sizes = dimensions(self.model)
        blocks = 0.02 * max(self.layers) * (sizes.n_audio_state / 1000) ** 2
        return CostHint(per_second=0.002 + blocks)

    @cached_property
    def network(self) -> AudioEncoder:
        return load_whisper(self.model).encoder.to(self.device)

    def statistics(self, audio: Tensor) -> Tensor:
        """The layers' mean and deviation over the louder frames, as [batch, 2 * layers * width]."""
        mel = log_mel(at_standard_level(audio), self.network.conv1.in_channels)
        frames = encoder_layers(self.network, mel, self.layers).flatten(2)
        loudness = mel.mean(dim=1)[:, ::2].detach()
        kept = loudness >= loudness.quantile(self.drop_quiet, dim=1, keepdim=True)
        weights = (kept / kept.sum(dim=1, keepdim=True))[:, None]
        mean = weights @ frames
        deviation = (weights @ (frames - mean).square() + 1e-10).sqrt()
        return torch.cat([mean, deviation], dim=2)[:, 0]

    @torch.no_grad()
    def features(self, audio: Audio) -> Array:
        return self.statistics(torch.from_numpy(audio)[None].to(self.device))[0].cpu().numpy()

    def embed_tensor(self, audio: Tensor) -> Tensor:
        mean = audio.new_tensor(self.whitening.mean)
        matrix = audio.new_tensor(self.whitening.matrix)
        return (self.statistics(audio) - mean) @ matrix
