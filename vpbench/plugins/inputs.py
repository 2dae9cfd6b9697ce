"""What the runner hands to plugins."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np
from safetensors import safe_open

from vpbench.arrays import Array
from vpbench.data.audio import Audio, read_audio
from vpbench.data.utterance import Utterance


class HasFeatures(Protocol):
    _features_key: str

    def features(self, audio: Audio) -> Array: ...


@dataclass(frozen=True)
class Target:
    """A speaker to convert to. Only the anonymizer gets the `clips`."""

    speaker: str
    gender: str | None = None
    clips: Sequence["Clip"] = ()


@dataclass(eq=False)
class Clip:
    """An utterance at one point of the pipeline: original, anonymized or purified.

    `role` is "train", "enrol", "trial", "fit" or "target". `target` is set for converters, and in
    the training speech of an attacker of one.
    """

    utterance: Utterance
    role: str = "trial"
    target: Target | None = None
    _path: Path | None = None
    _seed: int = 0
    _stored: Mapping[str, tuple[Path, str]] = field(default_factory=dict)

    @property
    def audio(self) -> Audio:
        """Read from disk at each use, so that a list of clips holds no audio."""
        return self.excerpt(0, None)

    def excerpt(self, start: int, stop: int | None) -> Audio:
        """The same as `audio[start:stop]`, without decoding the rest."""
        if self._path:
            return read_audio(self._path, start, stop)
        return read_audio(self.utterance.path, start, stop, self.utterance.part)

    @cached_property
    def rng(self) -> np.random.Generator:
        """Derived from the protocol's seed, the system, the role and the utterance's id."""
        return np.random.default_rng(self._seed)

    def features(self, encoder: HasFeatures) -> Array:
        """`encoder.features(self.audio)`, from the cache where the runner has put it there."""
        if encoder._features_key not in self._stored:
            return encoder.features(self.audio)
        file, name = self._stored[encoder._features_key]
        with safe_open(file, "numpy") as tensors:
            return np.asarray(tensors.get_tensor(name))


@dataclass(frozen=True)
class Data:
    """The protocol's utterances by role, for checking before any work. A role may be empty."""

    train: Sequence[Utterance] = ()
    fit: Sequence[Utterance] = ()
    targets: Sequence[Utterance] = ()
    enrol: Sequence[Utterance] = ()
    trial: Sequence[Utterance] = ()


@dataclass(frozen=True)
class Training:
    """What `fit` works with.

    clips:     the speech to fit on.
    folder:    where to save the result, which `load` gets later.
    scratch:   a folder that survives a killed run, for checkpoints.
    seed:      for every random choice of the fit.
    targets:   the pool of target speakers, for a converter.
    originals: the same utterances before anonymization, for an attacker or a purifier.
    log:       takes one epoch's figures as keywords, for the run's training/ folder.
    progress:  takes the share of the fit that is done, from 0 to 1.
    """

    clips: Sequence[Clip]
    folder: Path
    scratch: Path
    seed: int = 0
    targets: Sequence[Target] = ()
    originals: Sequence[Clip] = ()
    log: Callable[..., None] = lambda **figures: None
    progress: Callable[[float], None] = lambda share: None
