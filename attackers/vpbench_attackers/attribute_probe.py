"""The attacker that infers an attribute, such as gender, from anonymized speech."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vpbench import AttributeAttacker, Clip, Encoder, Training
from vpbench.dsp import LinearClassifier

MOST_CLIPS = 3000


@dataclass
class AttributeProbe(AttributeAttacker):
    """A linear classifier on an encoder's embeddings, both fitted on the anonymized speech.

    label: what to infer: gender, or any label of the utterances.
    encoder: an entry of `encoders`.
    """

    label: str
    encoder: Encoder

    revision = 1

    @property
    def parallel_fit(self) -> bool:
        return self.encoder.parallel_fit

    def fit(self, training: Training) -> None:
        if self.encoder.learns:
            self.encoder.fit(training)
            self.encoder.load(training.folder)
        by_class: dict[str, list[Clip]] = {}
        for i in np.random.default_rng(training.seed).permutation(len(training.clips)):
            if name := training.clips[i].utterance.label(self.label):
                by_class.setdefault(name, []).append(training.clips[i])
        names, clips, classes = sorted(by_class), [], []
        for number, name in enumerate(names):
            own = by_class[name][: MOST_CLIPS // len(names)]
            clips += own
            classes += [number] * len(own)
        vectors = np.stack([self.encoder.embed(clip) for clip in clips])
        speakers = [clip.utterance.speaker for clip in clips]
        LinearClassifier.fit(vectors, classes, speakers).save(training.folder / "probe.safetensors")
        (training.folder / "classes.json").write_text(json.dumps(names), encoding="utf-8")

    def load(self, folder: Path) -> None:
        if self.encoder.learns:
            self.encoder.load(folder)
        self.classifier = LinearClassifier.load(folder / "probe.safetensors")
        self.classes: list[str] = json.loads((folder / "classes.json").read_bytes())

    def predict(self, clip: Clip) -> Mapping[str, float]:
        scores = self.classifier(self.encoder.embed(clip))
        return dict(zip(self.classes, scores.tolist(), strict=True))
