"""Attackers with a second head for the target speaker.

Franzreb et al., ICASSP 2026 (arXiv 2508.09803). Converted speech carries the target as well as the
source, and an encoder that learns the target overstates privacy.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from vpbench import Array, Clip, Data, Encoder, NeuralEncoder, Recipe, Training
from vpbench.models import load_state, save_state
from vpbench.training import Objective, validation_ids
from vpbench_attackers.semi_informed import SemiInformed

ON_TOP = Recipe(epochs=20, batch=64, rate=3e-3)
SOURCES_ONLY = Objective()


@dataclass
class TargetClassifier(SemiInformed):
    """semi-informed, with a head that measures how well its embeddings tell targets apart.

    The head gives the encoder no gradient. A frozen or closed-form encoder gets a small network
    on top.

    train: the recipe of that small network. A neural encoder has its own.
    The other options are those of semi-informed.
    """

    train: Recipe | None = None

    needs_targets = True
    revision = 1
    knows = ()

    def __post_init__(self) -> None:
        if not (isinstance(self.encoder, NeuralEncoder) and self.encoder.learns):
            self.encoder = NetworkOnTop(self.encoder, (self.train or Recipe()).over(ON_TOP))
        elif self.train is not None:
            raise ValueError("this encoder has a recipe of its own; set `train` there")
        self.neural: NeuralEncoder = self.encoder
        super().__post_init__()

    @property
    def objective(self) -> Objective:
        return Objective(target_head=True)

    def check(self, data: Data) -> Sequence[str]:
        start = self.objective.start_epoch or 1
        epochs = self.neural.recipe.epochs
        if start > epochs:
            return [f"start_epoch is {start}, but the training has {epochs} epochs"]
        return self.neural.check(data)

    def fit_encoder(self, training: Training) -> None:
        self.neural.device = self.device
        self.neural.fit(training, self.objective)


@dataclass
class GRL(TargetClassifier):
    """target-classifier, with the head's gradient reversed so that the encoder forgets targets.

    The name stands for gradient reversal layer.

    weight: of the reversed gradient in the last epoch. It rises to that in equal steps.
    start_epoch: the first epoch with reversal, counted from 1. By default the 7th of 10.
    stop_at_chance: reverses only batches on which the head beats chance. The paper reverses all,
        which lets an encoder that is quicker than its head wreck its own embedding.
    The other options are those of target-classifier.
    """

    weight: Annotated[float, Field(gt=0)] = 1.0
    start_epoch: Annotated[int, Field(ge=1)] | None = None
    stop_at_chance: bool = True

    revision = 1
    knows = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.stop_at_chance:
            self.variant = "it reverses the gradient only while the target head beats chance"

    @property
    def objective(self) -> Objective:
        return Objective(
            target_head=True,
            weight=self.weight,
            start_epoch=self.start_epoch,
            stop_at_chance=self.stop_at_chance,
        )


class Residual(nn.Module):
    """A small residual network. It starts as the identity, and so at its input's strength."""

    def __init__(self, size: int, hidden: int = 256) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(size, affine=False)
        output = nn.Linear(hidden, size, bias=False)
        nn.init.zeros_(output.weight)
        self.branch = nn.Sequential(nn.Dropout(0.2), nn.Linear(size, hidden), nn.GELU(), output)

    def forward(self, vectors: Tensor) -> Tensor:
        vectors = self.norm(vectors)
        return torch.add(vectors, self.branch(vectors))


class NetworkOnTop(NeuralEncoder):
    """An encoder that is no trainable network, followed by a small network that is.

    That gives a reversed gradient something to change. A chunk is a whole utterance here.
    """

    def __init__(self, inner: Encoder, recipe: Recipe) -> None:
        self.inner = inner
        self._recipe = recipe
        self.size = 0
        self.vectors: dict[Clip, Array] = {}

    @property
    def recipe(self) -> Recipe:
        return self._recipe.model_copy(update={"chunk_seconds": np.inf})

    @property
    def parallel_fit(self) -> bool:
        return False

    def network(self) -> nn.Module:
        return Residual(self.size)

    def fit(self, training: Training, objective: Objective = SOURCES_ONLY) -> None:
        if self.inner.learns:
            # Without the validation utterances, or the errors on them would be too low.
            held = validation_ids((c.utterance for c in training.clips), self.recipe.validation)
            clips = [clip for clip in training.clips if clip.utterance.id not in held]
            (training.folder / "inner").mkdir()
            self.inner.fit(replace(training, clips=clips, folder=training.folder / "inner"))
            self.inner.load(training.folder / "inner")
        self.vectors = {clip: self.inner.embed(clip) for clip in training.clips}
        self.size = len(self.vectors[training.clips[0]])
        save_state(training.folder / "size.safetensors", {"size": np.array(self.size)})
        super().fit(training, objective)

    def load(self, folder: Path) -> None:
        if self.inner.learns:
            self.inner.load(folder / "inner")
        self.size = int(load_state(folder / "size.safetensors")["size"])
        super().load(folder)

    def chunk(self, clip: Clip, seconds: float, position: float) -> Array:
        return self.vectors[clip]

    @torch.no_grad()
    def embed(self, clip: Clip) -> Array:
        vector = torch.tensor(self.inner.embed(clip), dtype=torch.float32, device=self.device)
        embedding: Tensor = self.fitted(vector[None])[0]
        return embedding.cpu().numpy()
