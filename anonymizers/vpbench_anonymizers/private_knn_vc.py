"""Private kNN-VC (Franzreb et al. 2025): kNN-VC with little of the source's timing and accent.

`fit` clusters the targets' frames into units, which stand in for phones, and each target's frames
of a unit into a few centres. `convert` moves the length of each run of a unit towards its mean,
and replaces each frame by a centre. For WORLD, a small "glide" network then smooths the centres.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from scipy.ndimage import gaussian_filter1d
from torch import Tensor, nn
from torch.nn.functional import mse_loss, normalize

from vpbench import Array, Clip, Training
from vpbench.models import (
    frames_errors,
    load_state,
    load_weights,
    read_about,
    save_state,
    save_weights,
)
from vpbench.training import Schedule, take_steps
from vpbench_anonymizers.conversion.blocks import stack
from vpbench_anonymizers.conversion.clustering import (
    kmeans,
    label_means,
    principal_axes,
    squared_distances,
)
from vpbench_anonymizers.conversion.converter import Count
from vpbench_anonymizers.conversion.world import LOG_F0
from vpbench_anonymizers.knn_vc import KNNVC

#: For WORLD. They keep more of the words through the clustering than knn-vc's earlier layers.
LAYERS = (4, 6, 8, 10)
COMPONENTS = 256
GLIDE = Schedule(batch=16, rate=4e-3)
GLIDE_WIDTH, GLIDE_FRAMES, CHUNK, PASSES = 192, 400_000, 64, 13
PITCH_SMOOTHING = 2  # rows
STATE, WEIGHTS = "centres.safetensors", "glide.safetensors"


@dataclass
class PrivateKNNVC(KNNVC):
    """Evens out the durations, and speaks with only a few of the target's sounds for each unit.

    duration_weight: 0 keeps the source's durations, and 1 gives each unit its mean duration.
    clusters: how many sounds a target has for each unit. Fewer are more private, and less clear.
    units: how many k-means units, shared by all speakers, stand in for phones.
    The other options are those of knn-vc. For WORLD, `layers` is 4, 6, 8 and 10 by default, if
    the model has them.
    """

    duration_weight: Annotated[float, Field(ge=0, le=1)] = 0.7
    clusters: Count = 8
    units: Annotated[int, Field(ge=2, le=1000)] = 41

    revision = 2
    fits_on_targets = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.source_analyses = [self.content]
        self.variant = "k-means units and their mean durations in place of phones and a predictor"
        if self.vocoder == "world":
            self.variant += ", and WORLD"
        # What `fit` learns: the principal "axes" and their "spreads", the "units" and their mean
        # "durations", and for target i its "centres i" with the unit of each in "units i".
        self.state: dict[str, Tensor] = {}

    def default_layers(self) -> tuple[int, ...]:
        if self.vocoder == "world" and not frames_errors(self.model, LAYERS):
            return LAYERS
        return super().default_layers()

    def convert(self, clip: Clip) -> Array:
        assert clip.target
        frames = self.half_whitened(self.keys(clip))
        kept = retimed(self.label(frames), self.state["durations"], self.duration_weight)
        # From here on, nothing of the source is used but this sequence of the target's centres.
        centres = self.nearest_centres(frames[kept], self.speakers.index(clip.target.speaker))
        if self.vocoder != "world":
            return centres.cpu().numpy()
        smoothed = self.glide(self._scaled(centres)[None])[0]
        rows = self.world_rows(smoothed, self.voice(clip.target))
        pitch = gaussian_filter1d(rows[..., LOG_F0].ravel(), PITCH_SMOOTHING)
        rows[..., LOG_F0] = pitch.reshape(-1, 2)
        return rows

    def keys(self, clip: Clip) -> Tensor:
        frames = self.frames(clip)
        return frames @ self.state["axes"] if self.vocoder == "world" else frames

    def half_whitened(self, keys: Tensor) -> Tensor:
        """Scales keys for clustering, where the few largest components would else decide all."""
        return keys / self.state["spreads"].sqrt() if self.vocoder == "world" else keys

    def label(self, frames: Tensor) -> Tensor:
        """Returns the number of the nearest unit for each frame."""
        return squared_distances(frames, self.state["units"]).argmin(dim=1)

    def nearest_centres(self, frames: Tensor, target: int) -> Tensor:
        """Returns the target's nearest centre by cosine for each frame.

        It is one of the frame's own unit, or of any unit if the target lacks that one.
        """
        centres, units = self.state[f"centres {target}"], self.state[f"units {target}"]
        cosines = normalize(frames, dim=1) @ normalize(centres, dim=1).T
        same_unit = self.label(frames)[:, None] == units
        return centres[torch.where(same_unit, cosines + 3, cosines).argmax(dim=1)]

    def fit(self, training: Training) -> None:
        targets, state = training.targets, self.state
        sample = self.sample(targets)
        if self.vocoder == "world":
            state["axes"] = principal_axes(sample, COMPONENTS)
            state["spreads"] = (sample @ state["axes"]).std(dim=0) + 1e-6
            sample = self.half_whitened(sample @ state["axes"])
        state["units"] = kmeans(sample, self.units)
        run_units, run_lengths = [], []
        for i, target in enumerate(targets):
            by_clip = [self.half_whitened(self.keys(clip)) for clip in self.speech_of(target)]
            for frames in by_clip:
                units, lengths = self.label(frames).unique_consecutive(return_counts=True)
                run_units.append(units)
                run_lengths.append(lengths)
            state[f"centres {i}"], state[f"units {i}"] = self._cluster(torch.cat(by_clip))
        lengths = torch.cat(run_lengths)[:, None].float()
        ones = torch.ones_like(state["units"][:, :1])
        state["durations"] = label_means(lengths, torch.cat(run_units), ones)[:, 0]
        if self.vocoder == "world":
            self._fit_glide(training)
        arrays = {name: value.cpu().numpy() for name, value in state.items()}
        speakers = json.dumps([target.speaker for target in targets])
        save_state(training.folder / STATE, arrays, speakers=speakers)

    def load(self, folder: Path) -> None:
        self.speakers: list[str] = json.loads(read_about(folder / STATE)["speakers"])
        arrays = load_state(folder / STATE)
        self.state = {name: torch.tensor(a, device=self.device) for name, a in arrays.items()}
        if self.vocoder == "world":
            self.glide = self._new_glide()
            load_weights(folder / WEIGHTS, self.glide, self.device)

    def _cluster(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the centres of one target's frames, and the unit of each centre."""
        labels = self.label(frames)
        units = labels.unique()
        centres = [kmeans(frames[labels == unit], self.clusters) for unit in units]
        counts = units.new_tensor([len(of_unit) for of_unit in centres])
        return torch.cat(centres), units.repeat_interleave(counts)

    def _new_glide(self) -> nn.Module:
        """Returns a network from a sequence of centres back to the frames that they stand for.

        WORLD would jump from centre to centre. HiFi-GAN glides by itself, since it has context.
        """
        width = self.state["axes"].shape[1]
        layers = nn.Dropout(0.1), stack(width, GLIDE_WIDTH, 3), nn.Linear(GLIDE_WIDTH, width)
        return nn.Sequential(*layers).to(self.device)

    def _scaled(self, centres: Tensor) -> Tensor:
        return centres / self.state["spreads"].mean().sqrt()

    def _fit_glide(self, training: Training) -> None:
        """Trains the glide on chunks of the targets' speech, as centres of random targets."""
        targets, glide = training.targets, self._new_glide()
        share = max(CHUNK, GLIDE_FRAMES // len(targets))
        by_target = []
        for target in targets:
            keys = torch.cat([self.keys(clip) for clip in self.speech_of(target)])
            by_target.append(keys[:share].clone())  # a view would keep all of them in memory
        frames = torch.cat(by_target)
        del by_target
        spread = frames.std() + 1e-8

        def losses(rng: np.random.Generator) -> Mapping[str, Tensor]:
            starts = rng.integers(len(frames) - CHUNK, size=GLIDE.batch)
            chunks = torch.stack([frames[start : start + CHUNK] for start in starts])
            drawn = rng.integers(len(targets), size=GLIDE.batch).tolist()
            pairs = zip(self.half_whitened(chunks), drawn, strict=True)
            centres = torch.stack([self.nearest_centres(chunk, target) for chunk, target in pairs])
            return {"loss": mse_loss(glide(self._scaled(centres)), chunks / spread)}

        optimiser = torch.optim.AdamW(
            glide.parameters(), GLIDE.rate, (0.9, 0.98), weight_decay=0.05, fused=True
        )
        steps = GLIDE.steps_for(len(frames) / CHUNK, PASSES)
        take_steps(glide, [optimiser], losses, steps, training, self.device)
        save_weights(training.folder / WEIGHTS, glide)


def retimed(labels: Tensor, predicted: Tensor, weight: float) -> Tensor:
    """Returns the indices of the frames that give each run of a unit its new duration.

    Args:
        labels: the unit of each frame.
        predicted: the mean duration of each unit, in frames.
        weight: the share of `predicted` in the new duration. The rest is the run's own.
    """
    units, old = labels.unique_consecutive(return_counts=True)
    new = (weight * predicted[units] + (1 - weight) * old).round().clamp(min=1).long()
    old_starts, new_starts = old.cumsum(0) - old, new.cumsum(0) - new
    # For each new frame: its run, its place in that run, and the old frame under its middle.
    run = torch.repeat_interleave(new)
    place = torch.arange(len(run), device=run.device) - new_starts[run]
    kept: Tensor = old_starts[run] + (2 * place + 1) * old[run] // (2 * new[run])
    return kept
