"""A researcher's plugins, one of each kind, written against release 6c244b9."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np

import vpbench


def spectrum(audio: vpbench.Audio):
    frames = np.resize(audio, (max(1, len(audio) // 256), 256)) * np.hanning(256)
    levels = np.log(np.mean(np.abs(np.fft.rfft(frames)) ** 2, axis=0) + 1e-12)
    return levels - levels.mean() + 1e-3


def halve(audio):
    return audio / 2


@dataclass
class Level(vpbench.Analysis):
    def features(self, audio):
        return audio.std(keepdims=True)


@dataclass
class Mix(vpbench.Anonymizer):
    model: Annotated[Path, vpbench.Hub(("*.txt",), {"short": "lab/model"})] | None = None

    converts = True
    changes_voice = True
    variant = "a mixture"
    batch_size = 2

    def __post_init__(self):
        self.source_analyses = self.target_analyses = [Level()]

    def check(self, data: vpbench.Data):
        return [] if all(isinstance(u, vpbench.Utterance) for u in data.targets) else ["no"]

    def files(self):
        return []

    def anonymize(self, clip: vpbench.Clip):
        target: vpbench.Target = clip.target
        theirs = target.clips[int(clip.rng.integers(len(target.clips)))]
        gain = clip.features(Level()) / theirs.features(self.target_analyses[0])
        other = theirs.excerpt(0, vpbench.SAMPLE_RATE)
        return (clip.audio + gain * np.resize(other, len(clip.audio))) / 2


class Spectrum(vpbench.Encoder):
    def features(self, audio):
        return spectrum(audio)


@dataclass
class Centred(vpbench.Attacker):
    encoder: vpbench.Encoder

    trains_on = "anonymized"

    def fit(self, training: vpbench.Training):
        assert len(training.originals) == len(training.clips) and training.scratch.is_dir()
        vectors = [self.encoder.embed(clip) for clip in training.clips]
        np.save(training.folder / "mean.npy", np.mean(vectors, axis=0))
        training.log(speakers=len({clip.utterance.speaker for clip in training.clips}))
        training.progress(1.0)

    def load(self, folder):
        self.mean = np.load(folder / "mean.npy")

    def embed(self, clip):
        return self.encoder.embed(clip) - self.mean

    def score(self, enrolments, trials, pairs):
        return super().score(enrolments, trials, pairs)


class Sum(vpbench.Fusion):
    def combine(self, scores, held_out, is_target):
        return (scores / held_out[~is_target].std(axis=0)).sum(axis=1)


class Quieter(vpbench.Purifier):
    def purify(self, audio, rng):
        return audio / 2


class Energy(vpbench.UtilityMetric):
    def measure(self, clip, original):
        return {
            "energy": vpbench.Ratio(float(np.sum(clip.audio**2)), float(np.sum(original.audio**2))),
            "never": vpbench.Missing("it is not measured"),
            "id": clip.utterance.id,
            "both": np.array([clip.audio.std(), original.audio.std()]),
        }

    def summarise(self, utterances, arrays):
        return {"loudest": float(arrays["both"].max())}
