"""The settings of a training: an encoder's `train` option, and an attacker's objective."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

Positive = Annotated[float, Field(gt=0)]


class Settings(BaseModel):
    """The base of a `train` option, of which a protocol gives only the keys that it changes.

    It is a frozen pydantic model that rejects unknown keys. Subclass it, and declare fields.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def over(self, preset: Self) -> Self:
        """Returns a copy of a preset, with the keys that were given here.

        Args:
            preset: gives the value of every other key.
        """
        return preset.model_copy(update=self.model_dump(exclude_unset=True))


class Recipe(Settings):
    """The settings with which a `NeuralEncoder` is trained.

    The optimiser is Adam, and the loss is additive angular margin softmax over the speakers.

    Attributes:
        epochs: the passes over the speech. Each crops an utterance as often as a chunk fits in it.
        batch: the chunks in one step, over all processes.
        chunk_seconds: the length of a chunk.
        rate: the highest learning rate.
        lowest_rate: the learning rate at which the schedule starts and ends.
        half_cycle: the steps from the lowest rate to the highest, in a schedule of repeated
            triangles. With None, there is one triangle, which peaks after a fifth of the steps.
        decay: Adam's weight decay.
        margin: the angular margin, in radians.
        scale: the factor on the cosines before the softmax.
        validation: the share of each speaker's utterances that is held out.
        keep: whose weights to keep: the "last" epoch's, or the "best" by validation error.
    """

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
        """Returns the learning rate of a step.

        Args:
            step: counted from 0.
            steps: of the whole training.
        """
        if self.half_cycle:
            height = 1 - abs(step / self.half_cycle % 2 - 1)
        else:
            done = (step + 0.5) / steps
            height = min(done / 0.2, (1 - done) / 0.8)
        return self.lowest_rate + (self.rate - self.lowest_rate) * height


@dataclass(frozen=True)
class Objective:
    """What a `NeuralEncoder`'s training does about the target speakers of converted speech.

    Attributes:
        target_head: whether a second classifier predicts the target speaker from the embedding.
        weight: of that classifier's reversed gradient into the encoder, in the last epoch. It
            rises to that in equal steps. With 0, the classifier only measures.
        start_epoch: the first epoch with reversal, counted from 1. With None, it follows 60% of
            the epochs.
        stop_at_chance: whether to reverse only the batches on which the classifier beats chance.
    """

    target_head: bool = False
    weight: float = 0.0
    start_epoch: int | None = None
    stop_at_chance: bool = False

    def weight_at(self, epoch: int, epochs: int) -> float:
        """Returns the weight of the reversed gradient in an epoch.

        Args:
            epoch: counted from 1.
            epochs: of the whole training.
        """
        start = self.start_epoch or int(0.6 * epochs) + 1
        return self.weight * max(0, epoch - start + 1) / (epochs - start + 1)
