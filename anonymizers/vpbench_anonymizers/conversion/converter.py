"""The base of the converters: content frames in, a target's voice out."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import normalize

from vpbench import Anonymizer, Array, Audio, Clip, CostHint, Data, Target
from vpbench.io import join_names
from vpbench.models import FramesModel, frames_errors
from vpbench_anonymizers.conversion.content import Content
from vpbench_anonymizers.conversion.voice import speak

LEAST_TARGET_SECONDS = 10
FRAME_RATE = 50
SAMPLE_FRAMES = 40_000
GPU_BATCH, VOCODER_THREADS = 32, 8

Count = Annotated[int, Field(ge=1)]
Layers = Annotated[tuple[Annotated[int, Field(ge=0)], ...], Field(min_length=1)]


@dataclass
class Converter(Anonymizer):
    """An anonymizer that speaks the source's content frames in a target speaker's voice.

    A subclass defines `convert`, and `vocode` unless its vocoder is WORLD.

    Attributes:
        model: the self-supervised model that gives the content frames.
        layers: which of its blocks give them.
        target_minutes: how much of each target's speech is used.
    """

    model: FramesModel = Path("facebook/wav2vec2-base-960h")
    layers: Layers | None = None
    target_minutes: Annotated[float, Field(ge=LEAST_TARGET_SECONDS / 60)] = 8.0

    converts = True

    @cached_property
    def content(self) -> Content:
        """The analysis that gives the content frames."""
        return Content(self.model, self.layers or self.default_layers())

    def default_layers(self) -> tuple[int, ...]:
        """Returns the blocks that give the content frames if `layers` is not set."""
        return (2, 4)

    @cached_property
    def batch_size(self) -> int:  # type: ignore[override]
        return 1 if self.device == "cpu" else GPU_BATCH

    def cost_hint(self) -> CostHint:
        return CostHint(per_second=0.04)

    def convert(self, clip: Clip) -> Array:
        """Returns what the vocoder takes, for the clip in the voice of its target."""
        raise NotImplementedError

    def vocode(self, converted: Array) -> Audio:
        """Returns the speech for what `convert` returned."""
        return speak(converted)

    def anonymize(self, clip: Clip) -> Audio:
        return self.vocode(self.convert(clip))

    def anonymize_batch(self, clips: Sequence[Clip]) -> Sequence[Audio]:
        """WORLD needs a CPU, so it runs in threads while the GPU converts the next clips."""
        if len(clips) == 1:
            return [self.anonymize(clips[0])]
        with ThreadPoolExecutor(VOCODER_THREADS) as threads:
            spoken = [threads.submit(self.vocode, self.convert(clip)) for clip in clips]
            return [each.result() for each in spoken]

    def check(self, data: Data) -> Sequence[str]:
        seconds: dict[str, float] = defaultdict(float)
        for utterance in data.targets:
            seconds[utterance.speaker] += utterance.seconds
        errors = frames_errors(self.model, self.content.layers)
        short = [speaker for speaker in seconds if seconds[speaker] < LEAST_TARGET_SECONDS]
        if short:
            errors.append(
                f"a target speaker needs {LEAST_TARGET_SECONDS} s of speech, and `data.targets` "
                f"has less of {join_names(short, 5)}"
            )
        return errors

    def frames(self, clip: Clip) -> Tensor:
        """Returns the clip's content frames, with the layers side by side, as [frames, width].

        The utterance's mean holds much of the speaker, so it is removed, unless they are raw.
        """
        layers = torch.tensor(clip.features(self.content), device=self.device).float()
        if not self.content.raw:
            layers = normalize(layers - layers.mean(dim=0), dim=2)
        return layers.flatten(1)

    def sample(self, targets: Sequence[Target]) -> Tensor:
        """Returns about SAMPLE_FRAMES content frames, evenly spread over the targets' speech."""
        clips = [clip for target in targets for clip in self.speech_of(target)]
        seconds = sum(clip.utterance.seconds for clip in clips)
        step = math.ceil(FRAME_RATE * seconds / SAMPLE_FRAMES)
        return torch.cat([self.frames(clip)[::step].clone() for clip in clips])

    def speech_of(self, target: Target) -> Iterator[Clip]:
        """Yields the target's first utterances, until there are `target_minutes` of them."""
        seconds = 0.0
        for clip in target.clips:
            if seconds < 60 * self.target_minutes:
                yield clip
            seconds += clip.utterance.seconds
