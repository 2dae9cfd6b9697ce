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


def name_of(plugin: object) -> str:
    """What to call a function, a class or an instance that was given no name."""
    plugin = getattr(plugin, "func", plugin)  # of a functools.partial
    name = getattr(plugin, "__name__", type(plugin).__name__)
    return name if name.isidentifier() else "function"


@dataclass
class Wrapper:
    """A function with its options, which the classes below make a plugin of each kind."""

    function: Callable[..., Any]
    options: Mapping[str, object]

    #: The leading arguments that the runner fills. Of the rest, all but `rng` are options.
    arguments: ClassVar[tuple[str, ...]] = ("audio",)

    #: Whether it is given `rng` if it has an argument of that name.
    has_rng: ClassVar[bool] = False

    @classmethod
    def form(cls, name: str) -> str:
        """How such a function is written, in words for an error message."""
        rng = ", and it may take `rng`" if cls.has_rng else ""
        return (
            f"write `def {name}({', '.join(cls.arguments)}, option=default)`, "
            f"where the audio is an array of floats at 16 kHz{rng}"
        )

    def call(self, audio: Audio, rng: np.random.Generator) -> Any:
        extra = {"rng": rng} if "rng" in inspect.signature(self.function).parameters else {}
        return self.function(audio, **self.options, **extra)


class FunctionAnonymizer(Wrapper, Anonymizer):
    """An anonymizer from `f(audio)`."""

    has_rng = True

    def anonymize(self, clip: Clip) -> Audio:
        audio: Audio = self.call(clip.audio, clip.rng)
        return audio


class FunctionPurifier(Wrapper, Purifier):
    """A purifier from `f(audio)`."""

    has_rng = True

    def purify(self, audio: Audio, rng: np.random.Generator) -> Audio:
        purified: Audio = self.call(audio, rng)
        return purified


class FunctionEncoder(Wrapper, Encoder):
    """An encoder from `f(audio)`."""

    def features(self, audio: Audio) -> Array:
        vector: Array = self.function(audio, **self.options)
        return vector


class FunctionMetric(Wrapper, UtilityMetric):
    """A metric from `f(audio, original)`. A plain number is named after the function."""

    arguments = ("audio", "original")

    def measure(self, clip: Clip, original: Clip) -> Measures:
        value = self.function(clip.audio, original.audio, **self.options)
        return value if isinstance(value, Mapping) else {name_of(self.function): value}
