"""kNN-VC (Baas et al. 2023): each frame becomes the mean of the nearest frames of the target."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from vpbench import Array, Audio, Clip, Data, Target
from vpbench.models import frames_width
from vpbench_anonymizers.conversion import hifigan
from vpbench_anonymizers.conversion.content import Content
from vpbench_anonymizers.conversion.converter import Converter, Count
from vpbench_anonymizers.conversion.voice import (
    PitchRange,
    Voice,
    intonation,
    paired,
    sharpened,
    speak,
)
from vpbench_anonymizers.conversion.world import LOG_F0, Pitch, World

KEPT_BYTES = 600 << 20  # of the voices that were used last


@dataclass
class KNNVC(Converter):
    """Rebuilds the speech from the nearest frames of a target speaker.

    model: wav2vec 2.0, WavLM, HuBERT or Whisper, by hub id or folder.
    layers: which to match on. By default 2 and 4 for WORLD, and 6 for HiFi-GAN.
    target_minutes: how much of each target's speech is used.
    vocoder: world, or the published HiFi-GAN checkpoint by file, folder or hub id. That one
        needs `model: microsoft/wavlm-large`.
    neighbours: by default 48 for WORLD, and 4 for HiFi-GAN.
    """

    vocoder: Literal["world"] | hifigan.Checkpoint = "world"
    neighbours: Count | None = None

    revision = 1

    def __post_init__(self) -> None:
        self.world, self.pitch = World(), Pitch()
        self.voices: dict[object, Voice] = {}
        self.source_analyses = self.target_analyses = [self.content]
        self.variant = "no voice detection trims the targets' speech"
        if self.vocoder == "world":
            self.source_analyses = [self.content, self.pitch]
            self.target_analyses = [self.content, self.world]
            self.variant = "WORLD in place of HiFi-GAN, with weighted neighbours"

    @cached_property
    def content(self) -> Content:
        if self.vocoder == "world":
            return super().content
        return Content(self.model, self.layers or (6,), raw=True)

    @cached_property
    def generator(self) -> hifigan.HiFiGAN:
        assert self.vocoder != "world"
        return hifigan.load_hifigan(self.vocoder).to(self.device)

    def check(self, data: Data) -> Sequence[str]:
        if (errors := super().check(data)) or self.vocoder == "world":
            return errors
        if (frames_width(self.model), len(self.content.layers)) != (hifigan.WIDTH, 1):
            return ["HiFi-GAN takes one layer of width 1024: set `model: microsoft/wavlm-large`"]
        try:
            hifigan.load_hifigan(self.vocoder)
        except ValueError as error:
            return [str(error)]
        return []

    def anonymize(self, clip: Clip) -> Audio:
        assert clip.target
        frames, voice = self.keys(clip), self.voice(clip.target)
        if self.vocoder != "world":
            return self.generator.speak(voice.match(frames, self.neighbours or 4, weighted=False))
        rows = self.world_rows(frames, voice)
        contour = intonation(clip.features(self.pitch), len(frames))
        rows[..., LOG_F0] = PitchRange.of(voice.values.cpu().numpy()).restore(contour)
        return speak(rows)

    def keys(self, clip: Clip) -> Tensor:
        """What its frames are matched by."""
        return self.frames(clip)

    def world_rows(self, frames: Tensor, voice: Voice) -> Array:
        rows = voice.match(frames, self.neighbours or 48, weighted=True)
        return sharpened(rows, voice.values.mean(dim=(0, 1)).cpu().numpy())

    def voice(self, target: Target) -> Voice:
        clips = list(self.speech_of(target))
        key = tuple(clip.utterance for clip in clips)
        voice = self.voices.pop(key) if key in self.voices else self._read_voice(clips)
        self.voices[key] = voice
        while sum(kept.bytes for kept in self.voices.values()) > KEPT_BYTES:
            del self.voices[next(iter(self.voices))]
        return voice

    def _read_voice(self, clips: Sequence[Clip]) -> Voice:
        each = [self.keys(clip) for clip in clips]
        frames = torch.cat(each)
        if self.vocoder != "world":
            return Voice(frames, frames)
        rows = [paired(c.features(self.world), len(f)) for c, f in zip(clips, each, strict=True)]
        return Voice(frames, torch.tensor(np.concatenate(rows), device=self.device))
