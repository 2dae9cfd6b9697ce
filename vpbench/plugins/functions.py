"""Makes a plugin of a plain function."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from vpbench.arrays import Array
from vpbench.data.audio import Audio
from vpbench.plugins.contracts import Anonymizer, Encoder, Measures, Purifier, UtilityMetric
from vpbench.plugins.inputs import Clip


@dataclass
class Wrapper:
    function: Callable[..., Any]
    options: Mapping[str, object]

    #: The leading arguments that the runner fills. Of the rest, all but `rng` are options.
    arguments: ClassVar[tuple[str, ...]] = ("audio",)

    def call(self, audio: Audio, rng: np.random.Generator) -> Any:
        extra = {"rng": rng} if "rng" in inspect.signature(self.function).parameters else {}
        return self.function(audio, **self.options, **extra)


class FunctionAnonymizer(Wrapper, Anonymizer):
    def anonymize(self, clip: Clip) -> Audio:
        audio: Audio = self.call(clip.audio, clip.rng)
        return audio


class FunctionPurifier(Wrapper, Purifier):
    def purify(self, audio: Audio, rng: np.random.Generator) -> Audio:
        purified: Audio = self.call(audio, rng)
        return purified


class FunctionEncoder(Wrapper, Encoder):
    def features(self, audio: Audio) -> Array:
        vector: Array = self.function(audio, **self.options)
        return vector


class FunctionMetric(Wrapper, UtilityMetric):
    arguments = ("audio", "original")

    def measure(self, clip: Clip, original: Clip) -> Measures:
        value = self.function(clip.audio, original.audio, **self.options)
        return value if isinstance(value, Mapping) else {self.function.__name__: value}
