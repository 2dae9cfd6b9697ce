"""What the runner hands to plugins."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np
from safetensors import safe_open

from vpbench.arrays import Array
from vpbench.data.audio import SAMPLE_RATE, Audio, read_audio
from vpbench.data.samples import as_samples
from vpbench.data.utterance import Utterance
from vpbench.plugins.changes import check_recording


class HasFeatures(Protocol):
    """An `Encoder` or an `Analysis`."""

    _features_key: str

    def features(self, audio: Audio) -> Array: ...


@dataclass(frozen=True)
class Target:
    """A target speaker, whose voice a converter gives to an utterance.

    Attributes:
        speaker: the speaker's id.
        gender: "f", "m" or None.
        clips: the speaker's utterances in `data.targets`. Only the anonymizer gets them.
    """

    speaker: str
    gender: str | None = None
    clips: Sequence["Clip"] = ()


@dataclass(eq=False, init=False)
class Clip:
    """An utterance with its audio at one point of a run: original, anonymized or purified.

    Args:
        audio: mono samples at 16 kHz. Write `Clip(audio=samples)` to call a plugin yourself.

    Attributes:
        utterance: its labels, which describe the original recording.
        role: "train", "enrol", "trial", "fit" or "target". An attacker is not told the side of
            an evaluation clip, and gets "any".
        target: the target speaker. It is set for a converter, and in the training speech of an
            attacker of one.
        system: the name of the anonymizer that the audio went through, or "original".
    """

    utterance: Utterance
    role: str = "trial"
    target: Target | None = None
    # Set by the runner: the file and duration of changed audio, and where features are stored.
    _path: Path | None = None
    _seed: int = 0
    _stored: Mapping[str, tuple[Path, str]] = field(default_factory=dict)
    _seconds: float | None = None
    system: str = field(default="original", kw_only=True)
    # The utterance, if the keys of a run rest on the hash of its file.
    _hashed: Utterance | None = field(default=None, kw_only=True, repr=False)
    _samples: Audio | None = field(default=None, kw_only=True, repr=False)

    def __init__(
        self,
        utterance: Utterance | None = None,
        role: str = "trial",
        target: Target | None = None,
        _path: Path | None = None,
        _seed: int = 0,
        _stored: Mapping[str, tuple[Path, str]] | None = None,
        _seconds: float | None = None,
        *,
        audio: Audio | None = None,
        system: str = "original",
        _hashed: Utterance | None = None,
        _samples: Audio | None = None,
    ) -> None:
        if audio is not None:
            _samples = as_samples(audio)
            if _samples.ndim != 1:
                raise ValueError(f"a clip's audio has one axis, and not the shape {_samples.shape}")
        if utterance is None:
            if _samples is None:
                raise TypeError("a Clip needs an `utterance`, or samples as `audio=`")
            utterance = Utterance("clip", "speaker", Path(), seconds=len(_samples) / SAMPLE_RATE)
        self.utterance, self.role, self.target, self.system = utterance, role, target, system
        self._path, self._seed, self._stored = _path, _seed, _stored or {}
        self._seconds, self._hashed, self._samples = _seconds, _hashed, _samples

    @property
    def audio(self) -> Audio:
        """The samples. They are read from disk at each use, so a list of clips holds no audio."""
        return self.excerpt(0, None)

    def excerpt(self, start: int, stop: int | None) -> Audio:
        """Returns `audio[start:stop]`, without decoding the rest.

        Args:
            start: the first sample.
            stop: the sample after the last, or None for the end.
        """
        if self._samples is not None:
            return self._samples[start:stop].copy()
        if self._path:
            return read_audio(self._path, start, stop)
        try:
            return read_audio(self.utterance.path, start, stop, self.utterance.part)
        finally:  # also after an error, which a change may have caused
            if self._hashed:
                check_recording(self._hashed)

    @cached_property
    def rng(self) -> np.random.Generator:
        """A random generator, seeded by the protocol's seed, the system, the role and the id."""
        return np.random.default_rng(self._seed)

    def features(self, encoder: HasFeatures) -> Array:
        """Returns `encoder.features(self.audio)`, from the cache if the runner has put it there.

        Args:
            encoder: an `Encoder` or an `Analysis`.
        """
        if encoder._features_key not in self._stored:
            return encoder.features(self.audio)
        file, name = self._stored[encoder._features_key]
        with safe_open(file, "numpy") as tensors:
            return np.asarray(tensors.get_tensor(name))

    def transcript(self, recogniser: HasFeatures) -> str:
        """Returns the words that a recogniser hears in the audio.

        Args:
            recogniser: an `Analysis` whose features are the Unicode code points of its transcript,
                as floats. Since features cannot be empty, it may add spaces at either end.
        """
        return "".join(chr(int(code)) for code in self.features(recogniser)).strip()


@dataclass(frozen=True)
class Data:
    """The protocol's utterances by role, which `check` gets before any work. Any may be empty.

    Attributes:
        train: what attackers and encoders are fitted on.
        fit: what anonymizers are fitted on.
        targets: the speech of the target speakers.
        enrol: the enrolment utterances of all evaluation sets.
        trial: their trial utterances.
    """

    train: Sequence[Utterance] = ()
    fit: Sequence[Utterance] = ()
    targets: Sequence[Utterance] = ()
    enrol: Sequence[Utterance] = ()
    trial: Sequence[Utterance] = ()


@dataclass(frozen=True)
class Training:
    """What a plugin's `fit` works with.

    Attributes:
        clips: the speech to fit on.
        folder: where to save the result, which `load` gets later.
        scratch: a folder that survives a killed run, for checkpoints.
        seed: for every random choice of the fit.
        targets: the target speakers, for a converter.
        originals: the same utterances before anonymization, for an attacker or a purifier.
        log: takes one epoch's numbers as keywords, for the run's training/ folder.
        progress: takes the share of the fit that is done, from 0 to 1.
    """

    clips: Sequence[Clip]
    folder: Path
    scratch: Path
    seed: int = 0
    targets: Sequence[Target] = ()
    originals: Sequence[Clip] = ()
    log: Callable[..., None] = lambda **figures: None
    progress: Callable[[float], None] = lambda share: None

    def pairs(self) -> Iterator[tuple[Clip, Clip]]:
        """Yields each of `clips` after its original, as (clear, anonymized)."""
        originals = {clip.utterance.id: clip for clip in self.originals}
        for clip in self.clips:
            yield originals[clip.utterance.id], clip
