"""The gradient relevance attack (GRA), against a speaker encoder.

Zhu et al. 2023, "Boosting adversarial transferability via gradient relevance attack".
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor
from torch.nn.functional import cosine_similarity

from vpbench import CostHint
from vpbench_anonymizers.mi_fgsm import MIFGSM, Gradient, uniform, unit_mean

GPU_VALUES = 2_000_000  # in one batch of perturbations: two minutes of samples


@dataclass
class GRA(MIFGSM):
    """MI-FGSM that also uses the gradients nearby, and slows down where their sign flickers.

    It has the options of mi-fgsm, and costs `neighbours` + 1 times as much.

    neighbours: how many points are drawn around each step.
    radius: how far away they may lie, in multiples of epsilon.
    decay: shrinks an element's step each time that its direction turns.
    """

    neighbours: Annotated[int, Field(ge=1, le=1000)] = 20
    radius: PositiveFloat = 3.5
    decay: Annotated[float, Field(gt=0, le=1)] = 0.94

    revision = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.steps, self.neighbours) != (10, 20):
            self.variant = (
                f"{self.steps} steps of {self.neighbours} neighbours in place of 10 of 20"
            )

    def cost_hint(self) -> CostHint:
        return CostHint(per_second=(self.neighbours + 1) * (super().cost_hint().per_second or 0))

    def optimise(self, gradient: Gradient, delta: Tensor, rng: np.random.Generator) -> Tensor:
        velocity = torch.zeros_like(delta)
        factor = torch.full_like(delta, 1 / self.decay)  # the paper's decay indicator
        for _ in range(self.steps):
            here = gradient(delta)
            nearby = self._mean_nearby(gradient, delta, rng)

            relevance = cosine_similarity(unit_mean(here).flatten(), unit_mean(nearby).flatten(), 0)
            weighted = relevance * here + (1 - relevance) * nearby
            previous_sign = velocity.sign()
            velocity = self.momentum * velocity + unit_mean(weighted)

            factor = torch.where(velocity.sign() == previous_sign, factor, self.decay * factor)
            delta = delta + self.step_size * factor * velocity.sign()
            delta = delta.clamp(-self.bound, self.bound)
        return delta

    def _mean_nearby(self, gradient: Gradient, delta: Tensor, rng: np.random.Generator) -> Tensor:
        """Returns the mean gradient at random points around `delta`. A GPU takes many at once."""
        at_once = 1 if delta.is_cpu else max(1, GPU_VALUES // delta.numel())
        total = torch.zeros_like(delta)
        for start in range(0, self.neighbours, at_once):
            count = min(at_once, self.neighbours - start)
            points = [delta + uniform(delta, self.radius * self.bound, rng) for _ in range(count)]
            total += gradient(torch.cat(points)).reshape(count, *delta.shape).sum(dim=0)
        return total / self.neighbours
