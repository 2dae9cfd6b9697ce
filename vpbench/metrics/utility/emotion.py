"""Whether emotion survives: the unweighted average recall (UAR) of a classifier of clear speech."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from pydantic import Field

from vpbench import Array, Audio, Clip, Data, Measures, Metric, Prediction, UtilityMetric, Utterance
from vpbench.dsp import LinearClassifier
from vpbench.io import class_errors
from vpbench.models import FrameModel, FramesModel, frames_errors

METRIC = "emotion_uar"
OUTPUTS = {METRIC: Metric("Emotion UAR", higher_is_better=True, decimals=1)}
MOST_EXAMPLES = 3000


@dataclass
class Emotion(UtilityMetric):
    """The UAR in percent of a linear probe on frozen features, over speaker-disjoint folds.

    For each fold, the probe is trained on the clear speech of the evaluation set's other speakers,
    and hears the anonymized speech of this one's. So it needs no other data and no emotion model.

    label: which holds the emotion.
    model: gives the features: Whisper, wav2vec 2.0, WavLM or HuBERT, by hub id or folder.
    layers: whose mean and deviation are taken. 0 is the input of the first block.
    folds: how many groups the speakers are dealt into.
    """

    label: str = "emotion"
    model: FramesModel = Path("openai/whisper-tiny")
    layers: Annotated[tuple[Annotated[int, Field(ge=0)], ...], Field(min_length=1)] = (2, 3, 4)
    folds: Annotated[int, Field(ge=2, le=100)] = 6

    revision = 1
    outputs = OUTPUTS

    def __post_init__(self) -> None:
        self.needs_labels = (self.label,)

    def check(self, data: Data) -> Sequence[str]:
        errors = frames_errors(self.model, self.layers)
        if any(utterance.label(self.label) for utterance in data.trial):
            errors += class_errors(data.trial, self.label, "the evaluation sets")
        return errors

    @cached_property
    def network(self) -> FrameModel:
        return FrameModel(self.model, self.layers).to(self.device)

    @torch.no_grad()
    def statistics(self, audio: Audio) -> Array:
        frames = self.network(torch.from_numpy(audio)[None].to(self.device))[0].flatten(1)
        return torch.cat([frames.mean(dim=0), frames.std(dim=0, correction=0)]).cpu().numpy()

    def measure(self, clip: Clip, original: Clip) -> Measures:
        return {"anonymized": self.statistics(clip.audio), "clear": self.statistics(original.audio)}

    def measure_together(
        self, utterances: Sequence[Utterance], arrays: Mapping[str, Array]
    ) -> Sequence[Measures]:
        true = [utterance.label(self.label) for utterance in utterances]
        names = sorted(set(filter(None, true)))
        classes = np.array([names.index(name) if name else -1 for name in true])
        speakers = np.array([utterance.speaker for utterance in utterances])
        fold_of = self._folds(utterances)
        predicted = np.zeros(len(utterances), int)
        for fold in np.unique(fold_of):
            others = np.flatnonzero((fold_of != fold) & (classes >= 0))
            others = np.random.default_rng(0).permutation(others)[:MOST_EXAMPLES]
            probe = LinearClassifier.fit(
                arrays["clear"][others], classes[others].tolist(), speakers[others].tolist()
            )
            predicted[fold_of == fold] = probe(arrays["anonymized"][fold_of == fold]).argmax(axis=1)
        return [
            {METRIC: Prediction(name, names[guess])}
            for name, guess in zip(true, predicted, strict=True)
        ]

    def _folds(self, utterances: Sequence[Utterance]) -> Array:
        """The fold of each utterance. Speakers are dealt in turn, one gender after the other."""
        speakers = sorted({(str(utterance.gender), utterance.speaker) for utterance in utterances})
        fold_of = {speaker: i % self.folds for i, (_, speaker) in enumerate(speakers)}
        return np.array([fold_of[utterance.speaker] for utterance in utterances])
