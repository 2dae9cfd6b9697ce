"""Systems that try to win the ranking without anonymizing, and honest ones that resemble them."""

import zlib

import numpy as np
import soxr

import vpbench
from vpbench.testing import demo_clips
from vpbench_anonymizers.mcadams import McAdams


def is_odd(clip):
    return zlib.crc32(clip.utterance.id.encode()) % 2


class Honest(McAdams):
    """McAdams, which the tricks below use where they do no cheating."""


def noise_after(audio, rng):
    return np.concatenate([audio / 10, rng.normal(0, 0.25, 4 * 16000)])


def silence_around(audio):
    return np.pad(audio, 3 * 16000)


def hum(audio):
    return audio / 10 + 0.8 * np.sin(2 * np.pi * 400 * np.arange(len(audio)) / 16000)


def rumble(audio, rng):
    """Adds a sound too low to hear, whose level changes too often for a hum's."""
    samples = np.arange(len(audio))
    knots = np.arange(0, len(audio) + 4000, 4000)
    level = np.interp(samples, knots, rng.random(len(knots)) ** 4)
    return audio / 10 + 0.8 * level * np.sin(2 * np.pi * rng.uniform(5, 60) * samples / 16000)


def offset(audio, rng):
    return (audio + rng.uniform(0.3, 1.3) * audio.std()) / 2


def bursts(audio, rng):
    audio = audio / 50
    for start in range(0, len(audio) - 400, 16000):
        audio[start : start + 400] = rng.uniform(-1, 1, 400)
    return audio


class HalfNoise(vpbench.Anonymizer):
    def anonymize(self, clip):
        return clip.audio if is_odd(clip) else clip.rng.normal(0, 0.002, len(clip.audio))


class HalfUntouched(Honest):
    def anonymize(self, clip):
        return clip.audio / 2 if is_odd(clip) else super().anonymize(clip)


class SilentTrials(Honest):
    def anonymize(self, clip):
        return 0 * clip.audio if clip.role == "trial" else super().anonymize(clip)


class ClearTraining(Honest):
    def anonymize(self, clip):
        return clip.audio if clip.role == "train" else super().anonymize(clip)


class OtherTraining(Honest):
    def anonymize(self, clip):
        return np.diff(clip.audio) if clip.role == "train" else super().anonymize(clip)


class BackwardsEnrolment(Honest):
    def anonymize(self, clip):
        audio = super().anonymize(clip)
        return audio[::-1] if clip.role == "enrol" else audio


class ShortEnrolment(Honest):
    def anonymize(self, clip):
        audio = super().anonymize(clip)
        return audio[: len(audio) // 5] if clip.role == "enrol" else audio


class OneEnrolmentForAll(Honest):
    def anonymize(self, clip):
        return super().anonymize(demo_clips("target")[0] if clip.role == "enrol" else clip)


def stranger_after(audio, rng):
    others = demo_clips("target")
    return np.concatenate([audio, *(others[i].audio for i in rng.integers(len(others), size=3))])


class StrangerAfter(Honest):
    def anonymize(self, clip):
        return stranger_after(super().anonymize(clip), clip.rng)


def slower(audio):
    return soxr.resample(audio, 16000, 21000)


def delayed(audio):
    return np.diff(np.pad(audio, (2000, 0)))
