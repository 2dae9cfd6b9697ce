"""Zhu et al. 2023, "Boosting adversarial transferability via gradient relevance attack"."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cosine_similarity

from vpbench_anonymizers.mi_fgsm import MIFGSM, Gradient, Positive, uniform, unit_mean


@dataclass
class GRA(MIFGSM):
    """MI-FGSM that heeds the gradients nearby, and slows down where their sign flickers.

    It has the options of mi-fgsm, and costs `neighbours` + 1 times as much.

    neighbours: how many points are drawn around each step.
    radius: within how many epsilons.
    decay: shrinks an element's step each time that its direction turns.
    """

    neighbours: Annotated[int, Field(ge=1, le=1000)] = 20
    radius: Positive = 3.5
    decay: Annotated[float, Field(gt=0, le=1)] = 0.94

    revision = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.steps, self.neighbours) != (10, 20):
            self.variant = (
                f"{self.steps} steps of {self.neighbours} neighbours in place of 10 of 20"
            )

    def optimise(self, gradient: Gradient, delta: Tensor, rng: np.random.Generator) -> Tensor:
        velocity, factor = torch.zeros_like(delta), torch.full_like(delta, 1 / self.decay)
        for _ in range(self.steps):
            here, nearby = gradient(delta), torch.zeros_like(delta)
            for _ in range(self.neighbours):
                nearby += gradient(delta + uniform(delta, self.radius * self.bound, rng))
            nearby /= self.neighbours
            relevance = cosine_similarity(unit_mean(here).flatten(), unit_mean(nearby).flatten(), 0)
            before = velocity.sign()
            weighted = relevance * here + (1 - relevance) * nearby
            velocity = self.momentum * velocity + unit_mean(weighted)
            factor = torch.where(velocity.sign() == before, factor, self.decay * factor)
            delta = (delta + self.step * factor * velocity.sign()).clamp(-self.bound, self.bound)
        return delta
