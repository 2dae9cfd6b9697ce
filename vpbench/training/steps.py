"""The loop for any loss. Each step is a function of the seed and its number."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Annotated

import numpy as np
from pydantic import Field
from torch import Tensor, nn
from torch.optim import Optimizer

from vpbench.plugins.inputs import Training
from vpbench.training import ranks
from vpbench.training.checkpoint import Checkpoint
from vpbench.training.errors import TrainingError
from vpbench.training.recipe import Settings

LOG_ROWS = 100


class Schedule(Settings):
    """A `train` option for a plugin that uses `take_steps`.

    Attributes:
        steps: of the training. With None, the plugin derives them from the amount of speech.
        batch: the examples in one step, over all processes.
        rate: the highest learning rate.
    """

    steps: Annotated[int, Field(ge=1)] | None = None
    batch: Annotated[int, Field(ge=2)] = 64
    rate: Annotated[float, Field(gt=0)] = 1e-3

    def steps_for(self, chunks: float, passes: int) -> int:
        """Returns `steps` if it is set, and otherwise enough steps for some passes over the data.

        Args:
            chunks: the number of examples that the data holds.
            passes: how often each should be seen.
        """
        return self.steps or max(1, round(passes * chunks / self.batch))


def warm_up_and_decay(step: int, steps: int) -> float:
    """Rises to 1 in the first 2% of the steps, and falls to 0 over the second half."""
    return min((step + 1) / (0.02 * steps), 1, 2 * (1 - step / steps))


def take_steps(
    network: nn.Module,
    optimisers: Sequence[Optimizer] | Mapping[str, Optimizer],
    losses: Callable[[np.random.Generator], Mapping[str, Tensor]],
    steps: int,
    training: Training,
    device: str,
    *,
    rate_factor: Callable[[int, int], float] = warm_up_and_decay,
    clip_norm: float = 1.0,
    checkpoint_seconds: float | None = None,
) -> None:
    """Trains a network in place, reports the progress, and logs the losses.

    A killed training goes on from its checkpoint, and on a CPU ends with the same weights. For
    `--ranks`, call this inside `data_parallel`, and let `losses` call the module which that yields.

    Args:
        network: a module that holds all that learns, a classifier on top included.
        optimisers: of its parameters, as a list or by name. Their learning rates are the peaks.
        losses: draws one batch, and returns scalars by name. The one named "loss" is minimised, and
            all are logged. Draw from its argument, which is the same in every process.
        steps: the number of updates.
        training: what `fit` was given.
        device: that of the network.
        rate_factor: takes the step, counted from 0, and `steps`, and returns the factor on the
            learning rates. By default it rises to 1 in the first 2% of the steps, and falls to 0
            over the second half.
        clip_norm: the norm to which a larger gradient is scaled down. `math.inf` clips nothing.
        checkpoint_seconds: the time between checkpoints. By default a minute.

    Raises:
        TrainingError: if the gradient is not finite.
    """
    if not isinstance(optimisers, Mapping):
        optimisers = {f"optimiser {i}": optimiser for i, optimiser in enumerate(optimisers)}
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    peak_rates = {
        name: [group["lr"] for group in optimiser.param_groups]
        for name, optimiser in optimisers.items()
    }
    parts = {"network": network, **optimisers}
    checkpoint = Checkpoint(training.scratch, parts, device, checkpoint_seconds)
    position = checkpoint.restore()
    log = position.get("log", [])
    recent = position.get("recent", [])  # the values of each step since the log's last row
    network.train()
    for step in range(position.get("step", 0), steps):
        ranks.seed_step(training.seed, step)
        values = losses(np.random.default_rng([training.seed, step]))
        network.zero_grad()
        values["loss"].backward(inputs=parameters)
        if not nn.utils.clip_grad_norm_(parameters, clip_norm).isfinite():
            raise TrainingError(f"the training diverged at step {step + 1}; lower the rate")
        for name, optimiser in optimisers.items():
            for group, peak in zip(optimiser.param_groups, peak_rates[name], strict=True):
                group["lr"] = peak * rate_factor(step, steps)
            optimiser.step()
        recent.append({name: value.item() for name, value in values.items()})
        if len(recent) >= steps / LOG_ROWS or step + 1 == steps:
            means = {name: fmean(row[name] for row in recent) for name in values}
            log.append({"step": step + 1, **means})
            recent = []
        if checkpoint.is_due:
            checkpoint.save({"step": step + 1, "log": log, "recent": recent})
        training.progress((step + 1) / steps)
    for row in log:
        training.log(**row)
