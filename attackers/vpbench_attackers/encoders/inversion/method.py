"""Inversion: a speaker embedding of the clear frames that are predicted from anonymized ones.

A speaker label gives one example for each utterance, where the clear original gives one for each
frame. So a linear map is fitted from the frames of anonymized speech to those that a model, the
teacher, gives for the original. The embedding has two parts. One is the covariance of the predicted
frames: which sounds a speaker makes, and which go together. The other is the mean of the anonymized
frames.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from vpbench import Array, Audio, Clip, CostHint, Data, Encoder, Training
from vpbench.dsp import Whitening
from vpbench.models import FramesModel, frames_errors, load_state, save_state
from vpbench.training import speaker_errors
from vpbench_attackers.backend import Shrinkage
from vpbench_attackers.encoders.inversion.alignment import align
from vpbench_attackers.encoders.inversion.frames import Frames, normalised, unit_frames
from vpbench_attackers.encoders.inversion.positions import PositionOffsets
from vpbench_attackers.encoders.inversion.regression import (
    Sums,
    fit_maps,
    principal_axes,
    whitened_maps,
)
from vpbench_attackers.encoders.inversion.session_whitening import SessionWhitening
from vpbench_attackers.encoders.inversion.voices import VoiceGroups

TEACHER_AXES = 256
MEAN_SHRINKAGE = 0.5
CLIPS_FOR_AXES, CLIPS_FOR_POSITIONS, CLIPS_FOR_WHITENING = 200, 1300, 2600
CLIPS_AT_ONCE = 16
ALIGNED_FRAMES = 1500  # of one utterance, since the time for aligning grows with their square

Layers = Annotated[tuple[Annotated[int, Field(ge=0)], ...], Field(min_length=1)]


@dataclass
class Inversion(Encoder):
    """Predicts clear speech's frames from anonymized ones, and embeds their covariance.

    It is fitted in closed form, on each training utterance before and after the system.

    model: hears the anonymized speech: wav2vec 2.0, WavLM, HuBERT or Whisper, by hub id or folder.
    layers: of that model. 0 is the input of the first block, and n the output of block n.
    teacher: a model of the same kinds, which hears only the clear training speech.
    teacher_layers: the frames to predict.
    axes: the size of a predicted frame. Its covariance has axes * (axes + 1) / 2 values.
    shrinkage: pulls the within-speaker covariance of those values towards the identity.
    mean_weight: of the mean's cosine, against 1 for the covariance's.
    """

    model: FramesModel = Path("openai/whisper-base")
    layers: Layers = (1, 2, 3)
    teacher: FramesModel = Path("openai/whisper-base")
    teacher_layers: Layers = (1, 2, 3)
    axes: Annotated[int, Field(ge=2, le=TEACHER_AXES)] = 192
    shrinkage: Shrinkage = 0.8
    mean_weight: Annotated[float, Field(ge=0)] = 0.3

    revision = 2
    knows = ()

    def __post_init__(self) -> None:
        self.heard = Frames(self.model, self.layers)
        self.taught = Frames(self.teacher, self.teacher_layers)
        self.original_analyses = [self.taught]

    def check(self, data: Data) -> Sequence[str]:
        return [
            *frames_errors(self.model, self.layers),
            *frames_errors(self.teacher, self.teacher_layers),
            *speaker_errors(data.train),
        ]

    def cost_hint(self) -> CostHint:
        return replace(self.heard.cost_hint(), embed_per_second=0.004, fit_per_second=0.011)

    def features(self, audio: Audio) -> Array:
        self.heard.device = self.device
        return self.heard.features(audio)

    def fit(self, training: Training) -> None:
        rng = np.random.default_rng(training.seed)
        pairs = list(training.pairs())
        shuffled = [pairs[i] for i in rng.permutation(len(pairs))]
        sample = shuffled[:CLIPS_FOR_POSITIONS]
        self.positions = PositionOffsets.fit(anonymized.features(self) for _, anonymized in sample)
        self.teacher_positions = PositionOffsets.fit(
            clear.features(self.taught) for clear, _ in sample
        )
        axes = self._teacher_axes([clear for clear, _ in shuffled[:CLIPS_FOR_AXES]])
        self.voices, groups = VoiceGroups.fit(training.clips, self)

        sums = []
        for group in range(max(groups) + 1):
            own = [pair for pair, number in zip(pairs, groups, strict=True) if number == group]
            sums.append(self._sums(own, axes))
            training.progress(0.8 * (group + 1) / (max(groups) + 1))
        self.maps = whitened_maps(fit_maps(sums), sums, self.axes).astype(np.float32)

        means = np.stack([self._frames(clip).mean(axis=0).ravel() for clip in training.clips])
        speakers = [clip.utterance.speaker for clip in training.clips]
        of_means = Whitening.fit(means, speakers, MEAN_SHRINKAGE, standardise=True)

        # Speaker by speaker, since the whitening learns from differences within a speaker.
        chosen = np.argsort(speakers, kind="stable")[:CLIPS_FOR_WHITENING]
        vectors = [self._covariance(self._frames(training.clips[i]), groups[i]) for i in chosen]
        speakers = [speakers[i] for i in chosen]
        of_covariances = SessionWhitening.fit(np.stack(vectors), speakers, self.shrinkage)

        folder = training.folder
        self.voices.save(folder / "voices.safetensors")
        save_state(folder / "positions.safetensors", vars(self.positions))
        save_state(folder / "maps.safetensors", {"maps": self.maps})
        of_means.save(folder / "means.safetensors")
        save_state(folder / "covariances.safetensors", vars(of_covariances))

    def load(self, folder: Path) -> None:
        self.voices = VoiceGroups.load(folder / "voices.safetensors")
        self.positions = PositionOffsets(**load_state(folder / "positions.safetensors"))
        self.maps = load_state(folder / "maps.safetensors")["maps"]
        self.of_means = Whitening.load(folder / "means.safetensors")
        self.of_covariances = SessionWhitening(**load_state(folder / "covariances.safetensors"))

    def embed(self, clip: Clip) -> Array:
        features = clip.features(self)
        group = self.voices.group_of(features)
        frames = self.positions.removed(features)
        covariance = self.of_covariances(self._covariance(frames, group))
        mean = self.of_means(frames.mean(axis=0).ravel())
        parts = [unit_frames(covariance), np.sqrt(self.mean_weight) * unit_frames(mean)]
        return np.concatenate(parts).astype(np.float32)

    def _frames(self, clip: Clip) -> Array:
        return self.positions.removed(clip.features(self))

    def _covariance(self, frames: Array, group: int) -> Array:
        """The upper triangle of the square root of the predicted frames' covariance matrix.

        The root keeps a sound that the words happen to repeat from deciding all.
        """
        predicted = unit_frames(normalised(frames) @ self.maps[group])
        variances, axes = np.linalg.eigh(predicted.T @ predicted / len(predicted))
        root = (axes * np.sqrt(variances.clip(min=0))) @ axes.T
        return np.asarray(root[np.triu_indices(len(root))])

    def _teacher_axes(self, originals: Sequence[Clip]) -> Array:
        """The teacher's principal axes, half whitened so that the largest do not decide all."""
        frames = np.concatenate([self._teacher_frames(clip) for clip in originals])
        axes, deviations = principal_axes(frames.T @ frames / len(frames), TEACHER_AXES)
        return np.asarray(axes / np.sqrt(deviations), np.float32)

    def _teacher_frames(self, original: Clip) -> Array:
        frames = self.teacher_positions.removed(original.features(self.taught))
        return normalised(frames)[: 2 * ALIGNED_FRAMES]

    def _sums(self, pairs: Sequence[tuple[Clip, Clip]], axes: Array) -> Sums:
        """The regression's examples: each anonymized frame, and the teacher's for its source."""
        sums = None
        for start in range(0, len(pairs), CLIPS_AT_ONCE):
            inputs, outputs = [], []
            for original, anonymized in pairs[start : start + CLIPS_AT_ONCE]:
                heard = normalised(self._frames(anonymized))[:ALIGNED_FRAMES]
                wanted = self._teacher_frames(original) @ axes
                clear = normalised(self._frames(original))[: len(wanted)]
                inputs.append(heard)
                outputs.append(wanted[align(unit_frames(heard), unit_frames(clear))])
            sums = sums or Sums(inputs[0].shape[1], axes.shape[1])
            sums.add(np.concatenate(inputs), np.concatenate(outputs))
        assert sums
        return sums
