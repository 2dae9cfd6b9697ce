"""Trains a generator on batches of speech."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from vpbench import Clip, Training
from vpbench.training import Schedule, audio_chunk, take_steps

PASSES = 10  # over the speech, where no steps are given

#: A function from a batch of audio to named loss terms. The one named "loss" is minimised.
Losses = Callable[[Tensor, np.random.Generator], Mapping[str, Tensor]]


def train(
    network: nn.Module,
    optimisers: Sequence[torch.optim.Optimizer],
    losses: Losses,
    schedule: Schedule,
    seconds: float,
    training: Training,
    device: str,
) -> None:
    """Trains `network` on random chunks of the training speech, each `seconds` long."""
    speakers = _by_speaker(training.clips)
    steps = steps_for(schedule, training.clips, seconds)

    def step(rng: np.random.Generator) -> Mapping[str, Tensor]:
        return losses(_batch(speakers, schedule.batch, seconds, rng).to(device), rng)

    take_steps(network, optimisers, step, steps, training, device)


def steps_for(schedule: Schedule, clips: Sequence[Clip], seconds: float) -> int:
    """Returns the schedule's steps, or else enough for PASSES passes in chunks of `seconds`."""
    return schedule.steps_for(sum(clip.utterance.seconds for clip in clips) / seconds, PASSES)


def _by_speaker(clips: Sequence[Clip]) -> list[list[Clip]]:
    speakers = defaultdict(list)
    for clip in clips:
        speakers[clip.utterance.speaker].append(clip)
    return list(speakers.values())


def _batch(
    speakers: Sequence[Sequence[Clip]], size: int, seconds: float, rng: np.random.Generator
) -> Tensor:
    """Draws `size` chunks, each of another speaker as far as there are enough speakers."""
    clips = []
    for speaker in np.resize(rng.permutation(len(speakers)), size).tolist():
        own = speakers[speaker]
        clips.append(own[int(rng.integers(len(own)))])
    chunks = [audio_chunk(clip, seconds, rng.random()) for clip in clips]
    return torch.from_numpy(np.stack(chunks))
