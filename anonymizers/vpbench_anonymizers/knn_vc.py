"""kNN-VC: each frame becomes the mean of its k nearest neighbours in the target's speech.

Baas et al. 2023, "Voice conversion with just nearest neighbors".
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from cachetools import LRUCache
from torch import Tensor

from vpbench import Array, Audio, Clip, Data, Target
from vpbench.models import frames_width
from vpbench_anonymizers.conversion import hifigan
from vpbench_anonymizers.conversion.content import Content
from vpbench_anonymizers.conversion.converter import Converter, Count
from vpbench_anonymizers.conversion.voice import PitchRange, Voice, intonation, paired, sharpened
from vpbench_anonymizers.conversion.world import LOG_F0, Pitch, World

CACHE_BYTES = 600 * 2**20  # for the voices that were used last, on the CPU


@dataclass
class KNNVC(Converter):
    """Rebuilds the speech from the nearest frames of a target speaker.

    model: wav2vec 2.0, WavLM, HuBERT or Whisper, by hub id or folder.
    layers: which to match on. By default 2 and 4 for WORLD, and 6 for HiFi-GAN.
    target_minutes: how much of each target's speech is used.
    vocoder: world, or the published HiFi-GAN checkpoint by file, folder or hub id. That one
        needs `model: microsoft/wavlm-large`.
    neighbours: how many frames are averaged. By default 48 for WORLD, and 4 for HiFi-GAN.
    """

    vocoder: Literal["world"] | hifigan.Checkpoint = "world"
    neighbours: Count | None = None

    revision = 1

    def __post_init__(self) -> None:
        self.world, self.pitch = World(), Pitch()
        self.source_analyses = self.target_analyses = [self.content]
        self.variant = "no voice detection trims the targets' speech"
        if self.vocoder == "world":
            self.source_analyses = [self.content, self.pitch]
            self.target_analyses = [self.content, self.world]
            self.variant = "WORLD in place of HiFi-GAN, with weighted neighbours"

    @cached_property
    def content(self) -> Content:
        layers = self.layers or self.default_layers()
        return Content(self.model, layers, raw=self.vocoder != "world")

    def default_layers(self) -> tuple[int, ...]:
        return super().default_layers() if self.vocoder == "world" else (6,)

    @cached_property
    def voices(self) -> "LRUCache[object, Voice]":
        """The voices that were used last. A task has its GPU to itself, so they get half of it."""
        room = CACHE_BYTES
        if self.device != "cpu":
            room = torch.cuda.get_device_properties(self.device).total_memory // 2
        return LRUCache(room, lambda voice: voice.bytes)

    @cached_property
    def generator(self) -> hifigan.HiFiGAN:
        """The HiFi-GAN vocoder."""
        assert self.vocoder != "world"
        return hifigan.load_hifigan(self.vocoder).to(self.device)

    @cached_property
    def batch_size(self) -> int:  # type: ignore[override]
        return super().batch_size if self.vocoder == "world" else 1

    def check(self, data: Data) -> Sequence[str]:
        errors = super().check(data)
        if errors or self.vocoder == "world":
            return errors
        if (frames_width(self.model), len(self.content.layers)) != (hifigan.WIDTH, 1):
            return ["HiFi-GAN takes one layer of width 1024: set `model: microsoft/wavlm-large`"]
        try:
            hifigan.load_hifigan(self.vocoder)
        except ValueError as error:
            return [str(error)]
        return []

    def convert(self, clip: Clip) -> Array:
        assert clip.target
        frames, voice = self.keys(clip), self.voice(clip.target)
        if self.vocoder != "world":
            return voice.match(frames, self.neighbours or 4, weighted=False)
        rows = self.world_rows(frames, voice)
        contour = intonation(clip.features(self.pitch), len(frames))
        rows[..., LOG_F0] = PitchRange.of(voice.values.cpu().numpy()).restore(contour)
        return rows

    def vocode(self, converted: Array) -> Audio:
        if self.vocoder == "world":
            return super().vocode(converted)
        return self.generator.speak(converted)

    def keys(self, clip: Clip) -> Tensor:
        """Returns the vectors by which the clip's frames are matched, as [frames, width]."""
        return self.frames(clip)

    def world_rows(self, frames: Tensor, voice: Voice) -> Array:
        """Returns the target's pair of WORLD rows for each frame."""
        rows = voice.match(frames, self.neighbours or 48, weighted=True)
        return sharpened(rows, voice.values.mean(dim=(0, 1)).cpu().numpy())

    def voice(self, target: Target) -> Voice:
        """Returns the target speaker's frames to match against, from the cache if possible."""
        clips = list(self.speech_of(target))
        key = tuple(clip.utterance for clip in clips)
        if key in self.voices:
            return self.voices[key]
        voice = self._read_voice(clips)
        if voice.bytes <= self.voices.maxsize:  # the cache refuses a larger one
            self.voices[key] = voice
        return voice

    def _read_voice(self, clips: Sequence[Clip]) -> Voice:
        by_clip = [self.keys(clip) for clip in clips]
        frames = torch.cat(by_clip)
        if self.vocoder != "world":
            return Voice(frames, frames)
        rows = []
        for clip, keys in zip(clips, by_clip, strict=True):
            rows.append(paired(clip.features(self.world), len(keys)))
        return Voice(frames, torch.tensor(np.concatenate(rows), device=self.device))
