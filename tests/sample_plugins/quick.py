"""Plugins as a user would write them. They need no torch, so that engine tests are quick."""

from dataclasses import dataclass

import numpy as np

import vpbench


def spectrum(audio):
    frames = np.resize(audio, (max(1, len(audio) // 256), 256)) * np.hanning(256)
    levels = np.log(np.mean(np.abs(np.fft.rfft(frames)) ** 2, axis=0) + 1e-12)
    return levels - levels.mean() + 1e-3


def upper_spectrum(audio):
    return spectrum(audio)[40:]


def halve(audio):
    return audio / 2


def hiss(audio, rng, level=0.05):
    return audio + rng.normal(0, level, len(audio))


def snr(audio, original):
    return 10 * np.log10(np.sum(original**2) / (np.sum((audio - original) ** 2) + 1e-9))


@dataclass
class Cosine(vpbench.Attacker):
    encoder: vpbench.Encoder

    def embed(self, clip):
        return self.encoder.embed(clip)


@dataclass
class Centred(Cosine):
    """Learns the mean of the anonymized speech, and logs what it was given."""

    def fit(self, training):
        np.save(
            training.folder / "mean.npy", np.mean([*map(self.encoder.embed, training.clips)], 0)
        )
        pairs = {(c.utterance.speaker, c.target and c.target.speaker) for c in training.clips}
        speakers = {speaker for speaker, _ in pairs}
        training.log(clips=len(training.clips), speakers=len(speakers), pairs=len(pairs))

    def load(self, folder):
        self.mean = np.load(folder / "mean.npy")

    def embed(self, clip):
        return self.encoder.embed(clip) - self.mean


class Mix(vpbench.Anonymizer):
    """Mixes in the target speaker's first recording."""

    converts = True

    def anonymize(self, clip):
        assert {c.utterance.speaker for c in clip.target.clips} == {clip.target.speaker}
        audio = clip.audio
        return (audio + 2 * np.resize(clip.target.clips[0].audio, len(audio))) / 3


@dataclass
class Against(vpbench.Anonymizer):
    """Names an encoder, as one that is optimised against it does."""

    encoder: vpbench.Encoder

    def anonymize(self, clip):
        return np.diff(clip.audio, prepend=np.float32(0))
