"""The settings of a training: an encoder's `train` option, and an attacker's objective."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

Positive = Annotated[float, Field(gt=0)]


class Settings(BaseModel):
    """A `train` option, of which a protocol gives only the keys that differ from a preset."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def over(self, preset: Self) -> Self:
        """The preset, with the keys that were given here."""
        return preset.model_copy(update=self.model_dump(exclude_unset=True))


class Recipe(Settings):
    """Adam on AAM-softmax. docs/attackers.md explains the keys."""

    epochs: Annotated[int, Field(ge=1)] = 10
    batch: Annotated[int, Field(ge=2)] = 32
    chunk_seconds: Annotated[float, Field(ge=0.2, le=30)] = 3.0
    rate: Positive = 1e-3
    lowest_rate: Annotated[float, Field(ge=0)] = 1e-8
    half_cycle: Annotated[int, Field(ge=1)] | None = None
    decay: Annotated[float, Field(ge=0)] = 2e-6
    margin: Annotated[float, Field(ge=0, le=1)] = 0.2
    scale: Positive = 30.0
    validation: Annotated[float, Field(gt=0, le=0.5)] = 0.1
    keep: Literal["last", "best"] = "last"

    def rate_at(self, step: int, steps: int) -> float:
        """One triangle over the run that peaks after a fifth, or triangles of `half_cycle`."""
        if self.half_cycle:
            height = 1 - abs(step / self.half_cycle % 2 - 1)
        else:
            done = (step + 0.5) / steps
            height = min(done / 0.2, (1 - done) / 0.8)
        return self.lowest_rate + (self.rate - self.lowest_rate) * height


@dataclass(frozen=True)
class Objective:
    """With `target_head`, a second head predicts the target speaker.

    Its gradient reaches the encoder reversed, with a weight that rises in equal steps from
    `start_epoch` to `weight` in the last epoch. `start_epoch` counts from 1, and by default
    follows 60% of the epochs. With `stop_at_chance`, a batch on which the head does no better
    than chance is not reversed.
    """

    target_head: bool = False
    weight: float = 0.0
    start_epoch: int | None = None
    stop_at_chance: bool = False

    def weight_at(self, epoch: int, epochs: int) -> float:
        start = self.start_epoch or int(0.6 * epochs) + 1
        return self.weight * max(0, epoch - start + 1) / (epochs - start + 1)
