"""Any speaker model in SpeechBrain's pretrained format."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated

import torch
from speechbrain.inference import EncoderClassifier
from torch import Tensor, nn

from vpbench import SAMPLE_RATE, Array, Audio, Clip, Data, Hub, NeuralEncoder, Recipe
from vpbench.dsp import at_standard_level
from vpbench.training import embed_alone

FINE_TUNING = Recipe(rate=1e-4)


class Network(nn.Module):
    """Features, their normalisation and an embedding model, as in SpeechBrain's `encode_batch`."""

    def __init__(self, features: nn.Module, normalise: nn.Module, embed: nn.Module) -> None:
        super().__init__()
        self.features, self.normalise, self.embed = features, normalise, embed

    def forward(self, audio: Tensor) -> Tensor:
        lengths = torch.ones(len(audio), device=audio.device)
        # In eval mode always, since "global" statistics would learn from whatever passes through.
        with torch.autocast(audio.device.type, enabled=False):
            features = self.normalise.eval()(self.features(at_standard_level(audio)), lengths)
        embeddings: Tensor = self.embed(features, lengths)
        return embeddings.flatten(1)


@dataclass
class SpeechBrain(NeuralEncoder):
    """A pretrained SpeechBrain speaker model, frozen or fine-tuned.

    Its hyperparams.yaml can run any code when it loads, so use only models that you trust.

    model: a hub id, or a folder with hyperparams.yaml and the checkpoints that it names.
    train: a recipe to fine-tune it with; {} for the default. Without one it stays frozen.
    """

    model: Annotated[Path, Hub(("hyperparams.yaml", "*.ckpt", "*.txt"))] = Path(
        "speechbrain/spkrec-ecapa-voxceleb"
    )
    train: Recipe | None = None

    revision = 1
    knows = ()

    @property
    def learns(self) -> bool:
        return self.train is not None

    @property
    def has_features(self) -> bool:
        return not self.learns

    @property
    def recipe(self) -> Recipe:
        return (self.train or Recipe()).over(FINE_TUNING)

    def check(self, data: Data) -> Sequence[str]:
        if not (self.model / "hyperparams.yaml").is_file():
            return [f"{self.model} holds no hyperparams.yaml"]
        self.network()  # a missing checkpoint shows now, and not after hours of anonymizing
        return super().check(data)

    def network(self) -> nn.Module:
        # Published files name their own hub id as the place of the weights.
        loaded = EncoderClassifier.from_hparams(
            source=str(self.model),
            overrides={"pretrained_path": str(self.model)},
            overrides_must_match=False,
            run_opts={"device": "cpu"},  # or it moves every rank to the first GPU
        )
        modules = loaded.mods.to(self.device)
        modules.embedding_model.requires_grad_(self.learns)
        return Network(modules.compute_features, modules.mean_var_norm, modules.embedding_model)

    @cached_property
    def frozen(self) -> nn.Module:
        return self.network().eval()

    def features(self, audio: Audio) -> Array:
        return embed_alone(self.frozen, audio, SAMPLE_RATE, self.device)

    def embed(self, clip: Clip) -> Array:
        return super().embed(clip) if self.learns else clip.features(self)

    def embed_tensor(self, audio: Tensor) -> Tensor:
        network = self.fitted if self.learns else self.frozen
        embeddings: Tensor = network(audio)
        return embeddings
