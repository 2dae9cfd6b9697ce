"""The loop that trains a generator. Each step is a function of the seed and its number."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor, nn

from vpbench import Clip, Training
from vpbench.training.checkpoint import Checkpoint
from vpbench.training.chunks import audio_chunk

LOG_ROWS = 100
PASSES = 10  # over the speech, where no steps are given

#: From a batch of audio to named figures. The one named "loss" is minimised.
Losses = Callable[[Tensor, np.random.Generator], Mapping[str, Tensor]]


class Schedule(BaseModel):
    """A generator's `train` option. What is left out is the method's default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    steps: Annotated[int, Field(ge=1)] | None = None
    batch: Annotated[int, Field(ge=2)] = 64
    rate: Annotated[float, Field(gt=0)] = 1e-3

    def over(self, preset: "Schedule") -> "Schedule":
        return preset.model_copy(update=self.model_dump(exclude_unset=True))

    def steps_for(self, clips: Sequence[Clip], seconds: float) -> int:
        total = sum(clip.utterance.seconds for clip in clips)
        return self.steps or max(1, round(PASSES * total / (self.batch * seconds)))


def train(
    network: nn.Module,
    optimisers: Sequence[torch.optim.Optimizer],
    losses: Losses,
    schedule: Schedule,
    seconds: float,
    training: Training,
    device: str,
) -> None:
    """On chunks of `seconds`. A killed training goes on from its checkpoint, to the same end."""
    groups = [group for optimiser in optimisers for group in optimiser.param_groups]
    peaks, parameters = [group["lr"] for group in groups], list(network.parameters())
    parts = {"network": network} | {f"optimiser {i}": o for i, o in enumerate(optimisers)}
    checkpoint = Checkpoint(training.scratch, parts, device)
    position: dict[str, Any] = {"step": 0, "log": [], "recent": []} | checkpoint.restore()
    log, recent = position["log"], position["recent"]
    speakers, steps = _by_speaker(training.clips), schedule.steps_for(training.clips, seconds)
    network.train()
    for step in range(position["step"], steps):
        rng = np.random.default_rng([training.seed, step])
        figures = losses(_batch(speakers, schedule.batch, seconds, rng).to(device), rng)
        network.zero_grad()
        figures["loss"].backward(inputs=parameters)
        if not nn.utils.clip_grad_norm_(parameters, 1.0).isfinite():
            raise FloatingPointError(f"the training diverged at step {step + 1}; lower train.rate")
        for group, peak in zip((g for o in optimisers for g in o.param_groups), peaks, strict=True):
            # Up in the first 2% of the steps, and down to nothing over the second half.
            group["lr"] = peak * min((step + 1) / (0.02 * steps), 1, 2 * (1 - step / steps))
        for optimiser in optimisers:
            optimiser.step()
        recent.append({name: value.item() for name, value in figures.items()})
        if len(recent) >= steps / LOG_ROWS or step + 1 == steps:
            log.append({"step": step + 1} | {n: fmean(row[n] for row in recent) for n in figures})
            recent = []
        if checkpoint.is_due:
            checkpoint.save({"step": step + 1, "log": log, "recent": recent})
        training.progress((step + 1) / steps)
    for row in log:
        training.log(**row)


def _by_speaker(clips: Sequence[Clip]) -> list[list[Clip]]:
    speakers = defaultdict(list)
    for clip in clips:
        speakers[clip.utterance.speaker].append(clip)
    return list(speakers.values())


def _batch(
    speakers: Sequence[Sequence[Clip]], size: int, seconds: float, rng: np.random.Generator
) -> Tensor:
    """Each chunk is of another speaker, as far as there are enough."""
    chosen = (speakers[i] for i in np.resize(rng.permutation(len(speakers)), size).tolist())
    clips = [own[int(rng.integers(len(own)))] for own in chosen]
    chunks = [audio_chunk(clip, seconds, rng.random()) for clip in clips]
    return torch.from_numpy(np.stack(chunks))
