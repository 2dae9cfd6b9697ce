"""The loop that trains an anonymizer. Each step is a function of the seed and its number."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from vpbench.plugins.inputs import Training
from vpbench.training import ranks
from vpbench.training.checkpoint import Checkpoint
from vpbench.training.recipe import Settings

LOG_ROWS = 100


class Schedule(Settings):
    """An anonymizer's `train` option. What is left out is the method's default."""

    steps: Annotated[int, Field(ge=1)] | None = None
    batch: Annotated[int, Field(ge=2)] = 64
    rate: Annotated[float, Field(gt=0)] = 1e-3

    def steps_for(self, chunks: float, passes: int) -> int:
        """If none are given, enough for that many passes over that many chunks."""
        return self.steps or max(1, round(passes * chunks / self.batch))


def take_steps(
    network: nn.Module,
    optimisers: Sequence[torch.optim.Optimizer],
    losses: Callable[[np.random.Generator], Mapping[str, Tensor]],
    steps: int,
    training: Training,
    device: str,
) -> None:
    """Minimises the figure named "loss". A killed training goes on from its checkpoint."""
    groups = [group for optimiser in optimisers for group in optimiser.param_groups]
    peaks, parameters = [group["lr"] for group in groups], list(network.parameters())
    parts = {"network": network} | {f"optimiser {i}": o for i, o in enumerate(optimisers)}
    checkpoint = Checkpoint(training.scratch, parts, device)
    position: dict[str, Any] = {"step": 0, "log": [], "recent": []} | checkpoint.restore()
    log, recent = position["log"], position["recent"]
    network.train()
    for step in range(position["step"], steps):
        ranks.seed_step(training.seed, step)
        figures = losses(np.random.default_rng([training.seed, step]))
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
