"""The speaker encoder of VoicePrivacy 2026: an ECAPA-TDNN that multiplies filterbanks with WavLM.

One stack of blocks hears log-mel filterbanks, and another a learned mix of all the layers of a
frozen WavLM. Their outputs are multiplied, and then pooled as in ECAPA-TDNN.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from speechbrain.augment.time_domain import DropChunk, DropFreq
from speechbrain.lobes.features import Fbank
from speechbrain.lobes.models.ECAPA_TDNN import ECAPA_TDNN, SERes2NetBlock
from torch import Tensor, nn

from vpbench import SAMPLE_RATE, Array, Clip, Data, NeuralEncoder, Recipe
from vpbench.dsp import unit
from vpbench.models import FramesModel, frames_errors, frames_width
from vpbench.training import embed_alone

BANDS, EMBEDDING, DROPOUT = 80, 192, 0.3
KERNELS, DILATIONS = (5, 3, 3, 3), (1, 2, 3, 4)
RECIPE = Recipe(epochs=2, batch=32, rate=0.01, half_cycle=65_000, keep="best")


class LayerMix(nn.Module):
    """A learned weighted sum of layers."""

    def __init__(self, layers: int) -> None:
        super().__init__()
        self.layer_weights = nn.Parameter(torch.ones(layers))

    def forward(self, layers: Tensor) -> Tensor:
        """Maps [layers, batch, frames, width] to [batch, width, frames]."""
        return torch.einsum("l,lbtw->bwt", self.layer_weights.softmax(dim=0), layers)


class TwoStreams(ECAPA_TDNN):  # type: ignore[misc]
    """The trained part. Its weights have the names that the challenge's checkpoints have."""

    def __init__(self, width: int, layers: int) -> None:
        super().__init__(
            BANDS, channels=[width] * 4 + [3 * width], lin_neurons=EMBEDDING, dropout=DROPOUT
        )
        self.weighted_sum = LayerMix(layers)
        self.blocks_features = nn.ModuleList(
            SERes2NetBlock(width, width, kernel_size=kernel, dilation=dilation, dropout=DROPOUT)
            for kernel, dilation in zip(KERNELS, DILATIONS, strict=True)
        )

    def forward(self, filterbanks: Tensor, layers: Tensor) -> Tensor:
        spectral = _all_but_first(self.blocks, filterbanks.transpose(1, 2))
        learned = _all_but_first(self.blocks_features, self.weighted_sum(layers))
        # WavLM has half as many frames. The challenge repeats the whole sequence, and so do we.
        frames = torch.arange(spectral.shape[2], device=learned.device) % learned.shape[2]
        pooled = self.asp(self.mfa(spectral * learned[:, :, frames]))
        embeddings: Tensor = self.fc(self.asp_bn(pooled))[:, :, 0]
        return embeddings


class Network(nn.Module):
    """From audio to embeddings. WavLM is no part of its weights, so checkpoints stay small."""

    def __init__(self, wavlm: Any) -> None:
        super().__init__()
        self.frozen = [wavlm]
        self.filterbanks = Fbank(n_mels=BANDS)
        self.drop_bands = DropFreq(0, 1, 1, 3, 0.05)
        self.drop_chunks = DropChunk(1000, 2000, 1, 5)
        self.streams = TwoStreams(wavlm.config.hidden_size, wavlm.config.num_hidden_layers)

    def forward(self, audio: Tensor) -> Tensor:
        with torch.no_grad():
            standardised = nn.functional.layer_norm(audio, audio.shape[1:])
            states = self.frozen[0](standardised, output_hidden_states=True).hidden_states
        with torch.autocast(audio.device.type, enabled=False):
            if self.training:
                audio = self.drop_chunks(self.drop_bands(audio), audio.new_ones(len(audio)))
            filterbanks = self.filterbanks(audio)
        filterbanks = filterbanks - filterbanks.mean(dim=1, keepdim=True)
        embeddings: Tensor = self.streams(filterbanks, torch.stack(states[1:]))
        return embeddings


@dataclass
class WavLMECAPA(NeuralEncoder):
    """The WavLM-ECAPA of VoicePrivacy 2026. Its embeddings have length 1, as there.

    checkpoint: the challenge's embedding_model.ckpt. Without one it starts from random weights.
    model: WavLM, by hub id or folder. The checkpoint needs the large one.
    train: a recipe to train it with; {} for the challenge's. Without one it stays frozen.
    """

    checkpoint: Path | None = None
    model: FramesModel = Path("microsoft/wavlm-large")
    train: Recipe | None = None

    revision = 1
    knows = ()

    def __post_init__(self) -> None:
        if self.learns:
            self.variant = "our training loop, with Adam in place of AdamW"
        elif self.checkpoint is None:
            raise ValueError("give a `checkpoint`, or `train: {}` to train it from random weights")

    @property
    def learns(self) -> bool:
        return self.train is not None

    @property
    def recipe(self) -> Recipe:
        return (self.train or Recipe()).over(RECIPE)

    def check(self, data: Data) -> Sequence[str]:
        if errors := frames_errors(self.model, [1]):
            return errors
        if frames_width(self.model) % 8:
            return ["the width of `model` must be a multiple of 8"]
        try:
            self.network()
        except RuntimeError as error:
            return [f"the checkpoint does not fit this model: {str(error)[:300]}"]
        return super().check(data)

    @cached_property
    def wavlm(self) -> nn.Module:
        from transformers import AutoModel

        model: Any = AutoModel.from_pretrained(self.model, dtype=torch.float32)
        if model.config.do_stable_layer_norm:  # the challenge takes the last block's own output
            model.encoder.layer_norm = nn.Identity()
        frozen: nn.Module = model.eval().requires_grad_(False).to(self.device)
        return frozen

    def network(self) -> nn.Module:
        network = Network(self.wavlm)
        if self.checkpoint:
            stored = torch.load(self.checkpoint, "cpu", weights_only=True)
            weights = stored.get("state_dict", stored)
            network.streams.load_state_dict(
                {k.removeprefix("module."): weights[k] for k in weights}
            )
        return network

    @cached_property
    def frozen(self) -> nn.Module:
        return self.network().eval().to(self.device)

    @property
    def has_gradients(self) -> bool:
        return False

    def embed(self, clip: Clip) -> Array:
        network = self.fitted if self.learns else self.frozen
        return unit(embed_alone(network, clip.audio, SAMPLE_RATE, self.device))


def _all_but_first(blocks: nn.ModuleList, x: Tensor) -> Tensor:
    """Runs the blocks in turn, and joins the outputs of all but the first."""
    outputs = []
    for block in blocks:
        x = block(x)
        outputs.append(x)
    return torch.cat(outputs[1:], dim=1)
