"""Private kNN-VC (Franzreb et al. 2025): kNN-VC with little of the source's timing and accent."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from scipy.ndimage import gaussian_filter1d
from torch import Tensor
from torch.nn.functional import normalize

from vpbench import Audio, Clip, Target, Training
from vpbench.models.state import load_state, read_about, save_state
from vpbench_anonymizers.conversion.clustering import (
    kmeans,
    label_means,
    principal_axes,
    squared_distances,
)
from vpbench_anonymizers.conversion.converter import Count
from vpbench_anonymizers.conversion.voice import speak
from vpbench_anonymizers.conversion.world import LOG_F0
from vpbench_anonymizers.knn_vc import KNNVC

COMPONENTS, CONTEXT, RIDGE = 256, 3, 0.01
PITCH_SMOOTHING = 2  # rows
STATE = "centres.safetensors"


@dataclass
class PrivateKNNVC(KNNVC):
    """Evens out the durations, and speaks with only a few of the target's sounds for each unit.

    duration_weight: 0 keeps the source's durations, and 1 gives each unit its mean duration.
    clusters: how many sounds a target has for each unit. Fewer are more private, and less clear.
    units: how many k-means units, shared by all speakers, stand in for phones.
    The other options are those of knn-vc.
    """

    duration_weight: Annotated[float, Field(ge=0, le=1)] = 0.7
    clusters: Count = 8
    units: Annotated[int, Field(ge=2, le=1000)] = 41

    fits_on_targets = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.source_analyses = [self.content]
        self.variant = "k-means units and their mean durations in place of phones and a predictor"
        self.variant += ", and WORLD" * (self.vocoder == "world")
        self.state: dict[str, Tensor] = {}

    def anonymize(self, clip: Clip) -> Audio:
        assert clip.target
        frames = self.evened(self.keys(clip))
        kept = retimed(self.label(frames), self.state["durations"], self.duration_weight)
        # From here on, nothing of the source is used but this sequence of the target's centres.
        centres = self.nearest_centres(frames[kept], self.speakers.index(clip.target.speaker))
        if self.vocoder != "world":
            return self.generator.speak(centres.cpu().numpy())
        rows = self.world_rows(in_context(centres) @ self.state["glide"], self.voice(clip.target))
        pitch = gaussian_filter1d(rows[..., LOG_F0].ravel(), PITCH_SMOOTHING)
        rows[..., LOG_F0] = pitch.reshape(-1, 2)
        return speak(rows)

    def keys(self, clip: Clip) -> Tensor:
        frames = self.frames(clip)
        return frames @ self.state["axes"] if self.vocoder == "world" else frames

    def evened(self, keys: Tensor) -> Tensor:
        """What is clustered: half whitened, or the few largest components would decide all."""
        return keys / self.state["spreads"].sqrt() if self.vocoder == "world" else keys

    def label(self, frames: Tensor) -> Tensor:
        return squared_distances(frames, self.state["units"]).argmin(dim=1)

    def nearest_centres(self, frames: Tensor, target: int) -> Tensor:
        """By cosine, among those of the frame's unit; among all, if the target lacks that unit."""
        centres, units = self.state[f"centres {target}"], self.state[f"units {target}"]
        cosines = normalize(frames, dim=1) @ normalize(centres, dim=1).T
        return centres[(cosines + 3 * (self.label(frames)[:, None] == units)).argmax(dim=1)]

    def fit(self, training: Training) -> None:
        targets, state = training.targets, self.state
        sample = self.sample(targets)
        if self.vocoder == "world":
            state["axes"] = principal_axes(sample, COMPONENTS)
            state["spreads"] = (sample @ state["axes"]).std(dim=0) + 1e-6
            sample = self.evened(sample @ state["axes"])
        state["units"] = kmeans(sample, self.units)
        runs = []
        for i, target in enumerate(targets):
            each = [self.evened(self.keys(clip)) for clip in self.speech_of(target)]
            runs += [self.label(frames).unique_consecutive(return_counts=True) for frames in each]
            state[f"centres {i}"], state[f"units {i}"] = self._cluster(torch.cat(each))
        units, lengths = (torch.cat(each) for each in zip(*runs, strict=True))
        ones = torch.ones_like(state["units"][:, :1])
        state["durations"] = label_means(lengths[:, None].float(), units, ones)[:, 0]
        if self.vocoder == "world":
            state["glide"] = self._fit_glide(targets)
        arrays = {name: value.cpu().numpy() for name, value in state.items()}
        speakers = json.dumps([target.speaker for target in targets])
        save_state(training.folder / STATE, arrays, speakers=speakers)

    def load(self, folder: Path) -> None:
        self.speakers: list[str] = json.loads(read_about(folder / STATE)["speakers"])
        arrays = load_state(folder / STATE)
        self.state = {name: torch.tensor(a, device=self.device) for name, a in arrays.items()}

    def _cluster(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """One target's centres, and the unit of each."""
        labels = self.label(frames)
        units = labels.unique()
        centres = [kmeans(frames[labels == unit], self.clusters) for unit in units]
        return torch.cat(centres), units.repeat_interleave(units.new_tensor([*map(len, centres)]))

    def _fit_glide(self, targets: Sequence[Target]) -> Tensor:
        """Ridge regression from a few centres in a row back to the frame in their middle.

        WORLD would jump from centre to centre. HiFi-GAN glides by itself, since it has context.
        """
        width = self.state["units"].shape[1]
        sums = self.state["units"].new_zeros((2 * CONTEXT + 1) * width, (2 * CONTEXT + 2) * width)
        for i, target in enumerate(targets):
            for j, clip in enumerate(self.speech_of(target)):
                frames, other = self.keys(clip), (i + 1 + j % max(1, len(targets) - 1))
                inputs = in_context(self.nearest_centres(self.evened(frames), other % len(targets)))
                sums += inputs.T @ torch.cat([inputs, frames], dim=1)
        gram, products = sums.double().split([len(sums), width], dim=1)
        gram.diagonal().add_(RIDGE * gram.diagonal().mean() + 1e-9)
        glide: Tensor = torch.linalg.solve(gram, products)
        return glide.float()


def retimed(labels: Tensor, predicted: Tensor, weight: float) -> Tensor:
    """The frames to keep: evenly spaced ones of each run of a unit, for its new duration."""
    units, old = labels.unique_consecutive(return_counts=True)
    new = (weight * predicted[units] + (1 - weight) * old).round().clamp(min=1).long()
    run = torch.repeat_interleave(new)
    place = torch.arange(len(run), device=run.device) - (new.cumsum(0) - new)[run]
    kept: Tensor = (old.cumsum(0) - old)[run] + (2 * place + 1) * old[run] // (2 * new[run])
    return kept


def in_context(frames: Tensor) -> Tensor:
    """Each frame with CONTEXT frames to either side."""
    around = np.arange(len(frames))[:, None] + np.arange(-CONTEXT, CONTEXT + 1)
    return frames[around.clip(0, len(frames) - 1)].flatten(1)
