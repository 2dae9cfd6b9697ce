"""The base class of each kind of plugin. docs/plugins.md is their manual."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from vpbench.arrays import Array
from vpbench.data.audio import Audio
from vpbench.data.utterance import Utterance
from vpbench.dsp.vectors import paired_products, unit
from vpbench.plugins.inputs import Clip, Data, Training

if TYPE_CHECKING:
    from torch import Tensor


class Plugin:
    """The constructor's parameters are the options. It raises ValueError for a bad one."""

    #: How this differs from the published method of the same name; printed with the results.
    variant: str = ""
    #: Set by the runner after construction: "cpu", or a CUDA device.
    device: str = "cpu"

    def check(self, data: Data) -> Sequence[str]:
        """The reasons why this plugin cannot run on the data; the user sees them before work."""
        return ()

    def files(self) -> Sequence[Path]:
        """Files that the output depends on and no option names. Their content joins the key."""
        return ()


class Fittable(Plugin):
    @property
    def learns(self) -> bool:
        """Whether the runner calls `fit` first. By default, whether the class defines it."""
        return type(self).fit is not Fittable.fit

    @property
    def parallel_fit(self) -> bool:
        """Whether `fit` gets several torch threads. All other work gets one."""
        return False

    @property
    def supports_ddp(self) -> bool:
        """Whether `fit` writes nothing before a block of training/ranks.py's `spread`."""
        return False

    def fit(self, training: Training) -> None:
        """Learns from `training.clips` and saves the result in `training.folder`."""
        raise NotImplementedError

    def load(self, folder: Path) -> None:
        """Restores what `fit` saved, usually in another process."""
        raise NotImplementedError(f"{type(self).__name__} defines fit, so it must define load")


class Analysis:
    """Costly work on one utterance, which is done once for all the systems that declare it.

    Make it a dataclass. Two are the same if their class, source and fields are. `clip.features`
    gives the result.
    """

    #: Set by the runner, as for a plugin.
    device: str = "cpu"
    _features_key: str = ""

    def features(self, audio: Audio) -> Array:
        raise NotImplementedError(f"{type(self).__name__} must define features")


class Anonymizer(Fittable):
    #: Whether it converts to the target speaker that the runner puts in `clip.target`.
    converts: ClassVar[bool] = False
    #: Whether it changes the voice on purpose, so that a low PESQ is no fault. None: `converts`.
    changes_voice: ClassVar[bool | None] = None
    #: Whether `fit` works on `training.targets` alone. It then gets no clips.
    fits_on_targets: ClassVar[bool] = False
    #: The file in `training.folder` that the run's folder keeps, for use in other protocols.
    exports: ClassVar[str] = ""
    #: The most clips that `anonymize_batch` gets at once.
    batch_size: int = 1
    #: What the runner works out ahead for the speech to anonymize or to fit on, and for targets.
    source_analyses: Sequence[Analysis] = ()
    target_analyses: Sequence[Analysis] = ()

    @property
    def names_targets(self) -> bool:
        """Whether it chose target speakers elsewhere, and sets `clip.target` itself to say so."""
        return False

    @property
    def fingerprints(self) -> Sequence[str]:
        """Those of the encoders and speakers that it was trained with in another protocol."""
        return ()

    def anonymize(self, clip: Clip) -> Audio:
        raise NotImplementedError(f"{type(self).__name__} must define anonymize")

    def anonymize_batch(self, clips: Sequence[Clip]) -> Sequence[Audio]:
        return [self.anonymize(clip) for clip in clips]

    def covers(self, train: Sequence[Utterance]) -> bool:
        """False if it cannot give the attackers' training speech. It then goes unranked."""
        return True


class Encoder(Fittable):
    """Speech to a speaker embedding: a frozen part, `features`, and then `embed`."""

    # Set by the runner. The marks tell it again in another protocol: see marks.py.
    _features_key: str = ""
    protocol_name: str = "encoder"
    fingerprints: Sequence[str] = ()

    @property
    def has_gradients(self) -> bool:
        """Whether `embed_tensor` works. By default, whether the class defines it."""
        return type(self).embed_tensor is not Encoder.embed_tensor

    @property
    def has_features(self) -> bool:
        """Whether the runner computes `features` ahead. By default, whether the class has it."""
        return type(self).features is not Encoder.features

    def features(self, audio: Audio) -> Array:
        """What does not depend on `fit`. Computed once for each clip, for all attackers."""
        raise NotImplementedError(f"{type(self).__name__} must define features or embed")

    def embed(self, clip: Clip) -> Array:
        """One vector. By default the features are that vector."""
        return clip.features(self)

    def embed_tensor(self, audio: "Tensor") -> "Tensor":
        """[batch, samples] to [batch, size], with gradients, for anonymizers to train against."""
        raise NotImplementedError(f"{type(self).__name__} gives no gradients")


class Attacker(Fittable):
    #: What `fit` gets. With "anonymized" its encoders arrive unfitted, for it to fit.
    trains_on: ClassVar[Literal["original", "anonymized"]] = "anonymized"
    #: Whether it applies only to systems that draw target speakers.
    needs_targets: ClassVar[bool] = False

    def embed(self, clip: Clip) -> Array:
        raise NotImplementedError(f"{type(self).__name__} must define embed")

    def score(self, enrolments: Sequence[Array], trials: Array, pairs: Array) -> Array:
        """A score for each row (i, j) of `pairs`, higher if speaker i spoke trial j.

        `enrolments[i]` stacks speaker i's embeddings. By default, the cosine with their mean.
        """
        models = np.stack([embeddings.mean(axis=0) for embeddings in enrolments])
        return paired_products(unit(models), unit(trials), pairs)


class Fusion(Plugin):
    """An attacker that works from the scores of those that its `attackers` option names."""

    def combine(self, scores: Array, held_out: Array, is_target: Array) -> Array:
        """From [trials, attackers] to [trials].

        `held_out` has the same columns, for trials among training speakers that the attackers
        were fitted without, and `is_target` labels its rows.
        """
        raise NotImplementedError(f"{type(self).__name__} must define combine")


class Purifier(Fittable):
    """One that learns is fitted for each system, on its training speech and `training.originals`.

    It is then applied to anonymized speech only.
    """

    def purify(self, audio: Audio, rng: np.random.Generator) -> Audio:
        raise NotImplementedError(f"{type(self).__name__} must define purify")

    def purify_tensor(self, audio: "Tensor", rng: np.random.Generator) -> "Tensor":
        """For [batch, samples] in an anonymizer's training. Gradients pass straight through."""
        rows = np.stack([self.purify(row, rng) for row in audio.detach().cpu().numpy().copy()])
        if rows.shape != audio.shape:
            raise ValueError("a purifier that is used in training must keep the audio's length")
        return audio.new_tensor(rows) + (audio - audio.detach())


@dataclass(frozen=True)
class Ratio:
    """One utterance's share of a figure that is the sum of all `count` over that of all `total`."""

    count: float
    total: float


@dataclass(frozen=True)
class Missing:
    """A value that cannot be computed. It is counted and reported, and never averaged."""

    reason: str


#: Numbers are averaged over utterances. Strings are only kept, in the per-utterance record.
#: Arrays go to `summarise`.
Measures = Mapping[str, float | Ratio | Missing | str | Array]


class UtilityMetric(Plugin):
    #: The most clips that `measure_batch` gets at once.
    batch_size: int = 1

    def measure(self, clip: Clip, original: Clip) -> Measures:
        raise NotImplementedError(f"{type(self).__name__} must define measure")

    def measure_batch(self, clips: Sequence[Clip], originals: Sequence[Clip]) -> Sequence[Measures]:
        return [self.measure(*pair) for pair in zip(clips, originals, strict=True)]

    def summarise(
        self, utterances: Sequence[Utterance], arrays: Mapping[str, Array]
    ) -> Mapping[str, float | Missing]:
        """Figures of a whole set, from the arrays of `measure`, with a row for each utterance."""
        raise NotImplementedError(f"{type(self).__name__} measures arrays, so it must summarise")
