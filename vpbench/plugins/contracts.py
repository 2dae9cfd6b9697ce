"""The base class of each kind of plugin: what it must define, and what the runner promises it."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, ClassVar, Literal, TypeVar

import numpy as np

from vpbench.arrays import Array
from vpbench.data.audio import Audio
from vpbench.data.utterance import Utterance
from vpbench.dsp.vectors import paired_products, unit
from vpbench.plugins.cost_hint import CostHint
from vpbench.plugins.inputs import Clip, Data, Training

if TYPE_CHECKING:
    from torch import Tensor

Function = TypeVar("Function", bound=Callable[..., object])


class Plugin:
    """The base of every plugin.

    The parameters of its constructor are its options in the protocol. The constructor also runs
    while the protocol is checked, so it should be quick, and raise ValueError for a bad option.

    Attributes:
        variant: how it differs from the published method of the same name. Reports print it.
        revision: a number that its author raises whenever its results change. Runs can be ranked
            together if their attackers and metrics have the same revisions. With None, they need
            the same code, apart from comments and docstrings. Subclasses do not inherit it.
        uses_gpu: whether it gets a GPU where the run has one. With None, it gets one if its code
            imports torch.
        needs_labels: the labels of the utterances that it reads, such as "emotion". The runner
            reports one that is missing before any work, and recomputes it when one changes.
        device: "cpu" or a CUDA device. The runner sets it after construction.
    """

    variant: str = ""
    revision: ClassVar[int | None] = None
    uses_gpu: bool | None = None
    needs_labels: Sequence[str] = ()
    device: str = "cpu"

    def cost_hint(self) -> CostHint:
        """Returns a guess at its time and disk, for the estimate before a run."""
        return CostHint()

    def check(self, data: Data) -> Sequence[str]:
        """Returns the reasons why it cannot run, which the user sees before any work starts.

        Args:
            data: the protocol's utterances.
        """
        return ()

    def files(self) -> Sequence[Path]:
        """Returns the files that it reads and no option names. Editing one recomputes it."""
        return ()


def with_revision(revision: int) -> Callable[[Function], Function]:
    """A decorator that gives a plugin which is a function the `revision` that a class would set.

    Args:
        revision: a number to raise whenever the function's results change.
    """

    def decorate(function: Function) -> Function:
        vars(function)["revision"] = revision
        return function

    return decorate


class Fittable(Plugin):
    """A plugin that may learn from speech. Define `fit` and `load` for that."""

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
        """Whether `--ranks` may run `fit` in several processes (distributed data parallel).

        If so, `fit` must train inside `vpbench.training.data_parallel`, and save only after it.
        """
        return False

    def fit(self, training: Training) -> None:
        """Learns from `training.clips`, and saves the result in `training.folder`.

        Args:
            training: the speech, the folders and the seed.
        """
        raise NotImplementedError

    def load(self, folder: Path) -> None:
        """Restores what `fit` saved, usually in another process.

        Args:
            folder: holds what `fit` wrote to `training.folder`.
        """
        raise NotImplementedError(f"{type(self).__name__} defines fit, so it must define load")


class Analysis:
    """Costly work on one utterance, which is done once for all the plugins that declare it.

    Make it a dataclass. Two are the same if their class, code and fields are.
    `clip.features(analysis)` gives the result.

    Attributes:
        uses_gpu: whether it gets a GPU where the run has one. With None, it gets one if its code
            imports torch and its plugin gets one.
        device: "cpu" or a CUDA device. The runner sets it.
    """

    uses_gpu: bool | None = None
    device: str = "cpu"
    _features_key: str = ""

    def features(self, audio: Audio) -> Array:
        """Returns an array of floats, of any shape.

        Args:
            audio: one utterance.
        """
        raise NotImplementedError(f"{type(self).__name__} must define features")

    def cost_hint(self) -> CostHint:
        """Returns a guess at its time and disk, for the estimate before a run."""
        return CostHint()


class Anonymizer(Fittable):
    """A system that hides who is speaking. Define `anonymize`.

    Attributes:
        converts: whether it converts to a target speaker, whom the runner draws and puts in
            `clip.target`. The constructor may set it back to False, depending on an option.
        changes_voice: whether it changes the voice on purpose, so that a low PESQ is no fault.
            With None, it does if it has target speakers.
        fits_on_targets: whether `fit` works on `training.targets` alone. It then gets no clips.
        exports: the name of a file in `training.folder` that the run folder keeps.
        batch_size: the most clips that `anonymize_batch` gets at once.
        source_analyses: computed ahead for the speech to anonymize and to fit on.
        target_analyses: computed ahead for the speech of the target speakers.
        can_be_run: False if it only hands over audio that was made elsewhere, so that an attacker
            cannot run it with draws of its own. The report says so.
    """

    converts: bool = False
    changes_voice: ClassVar[bool | None] = None
    fits_on_targets: ClassVar[bool] = False
    exports: ClassVar[str] = ""
    batch_size: int = 1
    source_analyses: Sequence[Analysis] = ()
    target_analyses: Sequence[Analysis] = ()
    can_be_run: ClassVar[bool] = True

    @property
    def names_targets(self) -> bool:
        """Whether it chose target speakers elsewhere, and sets `clip.target` itself to say so."""
        return False

    @property
    def fingerprints(self) -> Sequence[str]:
        """The fingerprints of the encoders and speakers that its weights were trained with.

        Store `Encoder.fingerprints` and `vpbench.training.speaker_fingerprint` with the weights,
        and return them here. Reports in other protocols can then label white-box attacks.
        """
        return ()

    def anonymize(self, clip: Clip) -> Audio:
        """Returns the anonymized audio, which may have another length.

        Args:
            clip: the original utterance. Draw all randomness from `clip.rng`.
        """
        raise NotImplementedError(f"{type(self).__name__} must define anonymize")

    def anonymize_batch(self, clips: Sequence[Clip]) -> Sequence[Audio]:
        """Returns the anonymized audio of each clip. Define it in place of `anonymize` for speed.

        Args:
            clips: up to `batch_size` original utterances.
        """
        return [self.anonymize(clip) for clip in clips]

    def covers(self, train: Sequence[Utterance]) -> bool:
        """Whether it can anonymize the attackers' training speech. If not, it goes unranked.

        Args:
            train: the utterances of `data.train`.
        """
        return True


class Encoder(Fittable):
    """A speaker encoder, which turns an utterance into a vector: its embedding.

    Define `features` for the part that does not learn, and `embed` for any part on top of that.

    Attributes:
        knows: what `embed` may read of an evaluation clip, as for `Attacker`.
        original_analyses: computed ahead for `training.originals`, once for all systems. If there
            are any, the originals come with this encoder's own `features` too.
        protocol_name: its name under `encoders`, for messages. The runner sets it.
        fingerprints: hashes of its class, options and model files, by which it is recognised in
            another protocol. The runner sets them.
    """

    knows: Sequence[str] | None = None
    original_analyses: Sequence[Analysis] = ()
    protocol_name: str = "encoder"
    fingerprints: Sequence[str] = ()
    _features_key: str = ""

    @property
    def has_gradients(self) -> bool:
        """Whether `embed_tensor` works. By default, whether the class defines it."""
        return type(self).embed_tensor is not Encoder.embed_tensor

    @property
    def has_features(self) -> bool:
        """Whether the runner computes `features` ahead. By default, whether the class has it."""
        return type(self).features is not Encoder.features

    def features(self, audio: Audio) -> Array:
        """Returns the part that does not depend on `fit`. It is cached, for all attackers.

        Args:
            audio: one utterance.
        """
        raise NotImplementedError(f"{type(self).__name__} must define features or embed")

    def embed(self, clip: Clip) -> Array:
        """Returns the embedding, a vector. By default the features are that vector.

        Args:
            clip: one utterance. `clip.features(self)` gives its cached features.
        """
        return clip.features(self)

    def embed_tensor(self, audio: "Tensor") -> "Tensor":
        """Returns embeddings [batch, size] with gradients, for anonymizers to train against.

        Args:
            audio: [batch, samples].
        """
        raise NotImplementedError(f"{type(self).__name__} gives no gradients")


class Attacker(Fittable):
    """A speaker verification system that tries to tell who spoke an anonymized utterance.

    Define `embed`, and `score` if the cosine will not do.

    Attributes:
        trains_on: the speech that `fit` gets. With "anonymized" it is fitted for each system, and
            its encoders arrive unfitted, for it to fit. With "original" it is fitted once.
        needs_targets: whether it applies only to systems that draw target speakers.
        is_floor: whether it measures what the corpus gives away whatever the voice, as the words
            do. Its result is shown beside the ranking, and is no part of it.
        analyses: computed ahead for all the speech that it hears, and shared with other attackers.
        knows: the fields of an evaluation clip that it is given beyond the audio, from "id",
            "speaker", "gender", "text", "session", "seconds", "path", "labels" and "target". The
            report names them. With (), the id is opaque, `seconds` is that of the audio that it
            hears, and the rest is blank. With None, it also sees the id, gender, text and session,
            `path` is the file that it hears, and the report flags it if it reads any but `seconds`.
    """

    trains_on: ClassVar[Literal["original", "anonymized"]] = "anonymized"
    needs_targets: ClassVar[bool] = False
    is_floor: ClassVar[bool] = False
    analyses: Sequence[Analysis] = ()
    knows: Sequence[str] | None = None

    def embed(self, clip: Clip) -> Array:
        """Returns a vector that describes the speaker, of the same size for every clip.

        Args:
            clip: an enrolment or trial utterance.
        """
        raise NotImplementedError(f"{type(self).__name__} must define embed")

    def pool(self, embeddings: Array) -> Array:
        """Returns one embedding for several trial utterances of a speaker. By default their mean.

        Args:
            embeddings: [utterances, size].
        """
        return np.asarray(embeddings.mean(axis=0))

    def score(self, enrolments: Sequence[Array], trials: Array, pairs: Array) -> Array:
        """Returns a score for each pair, which is higher if both are the same speaker.

        By default it is the cosine of the trial's embedding with the mean enrolment embedding.

        Args:
            enrolments: for each enrolled speaker, their embeddings as [utterances, size].
            trials: the embeddings of the trial utterances, as [utterances, size].
            pairs: a row (i, j) for each comparison of `enrolments[i]` with `trials[j]`.
        """
        models = np.stack([embeddings.mean(axis=0) for embeddings in enrolments])
        return paired_products(unit(models), unit(trials), pairs)


class Fusion(Plugin):
    """An attacker that combines the scores of those that its `attackers` option names."""

    def combine(self, scores: Array, held_out: Array, is_target: Array) -> Array:
        """Returns one score for each trial.

        Args:
            scores: [trials, attackers].
            held_out: the same columns, for trials among training speakers that the attackers were
                fitted without. Fit any weights on these.
            is_target: for each row of `held_out`, whether both sides are the same speaker.
        """
        raise NotImplementedError(f"{type(self).__name__} must define combine")


class AttributeAttacker(Fittable):
    """An attacker that infers a label, such as gender, from an anonymized utterance.

    Define `predict`. If it defines `fit`, it is fitted on each system's training speech, and its
    encoders arrive unfitted. It is scored by unweighted average recall, outside the ranking.

    Attributes:
        label: what it infers, as `Utterance.label` takes it.
    """

    label: str

    def predict(self, clip: Clip) -> Mapping[str, float]:
        """Returns a score for each class. The highest is its answer.

        Args:
            clip: a trial utterance, with nothing but its audio.
        """
        raise NotImplementedError(f"{type(self).__name__} must define predict")


class Purifier(Fittable):
    """A step that cleans audio before an attacker hears it, to undo a perturbation.

    Define `purify`. One that defines `fit` is fitted for each system, on its training speech and
    `training.originals`, and is applied to anonymized speech only.
    """

    def purify(self, audio: Audio, rng: np.random.Generator) -> Audio:
        """Returns the cleaned audio.

        Args:
            audio: one utterance.
            rng: the source of any randomness.
        """
        raise NotImplementedError(f"{type(self).__name__} must define purify")

    def purify_tensor(self, audio: "Tensor", rng: np.random.Generator) -> "Tensor":
        """`purify` for an anonymizer's training. Gradients pass straight through it.

        Args:
            audio: [batch, samples].
            rng: the source of any randomness.
        """
        rows = np.stack([self.purify(row, rng) for row in audio.detach().cpu().numpy().copy()])
        if rows.shape != audio.shape:
            raise ValueError("a purifier that is used in training must keep the audio's length")
        return audio.new_tensor(rows) + (audio - audio.detach())


@dataclass(frozen=True)
class Ratio:
    """One utterance's share of a metric that is a ratio of sums, as the word error rate is.

    Attributes:
        count: added to the numerator, such as the word errors.
        total: added to the denominator, such as the words of the reference.
    """

    count: float
    total: float


@dataclass(frozen=True)
class Missing:
    """A value that cannot be computed. It is counted and reported, and never averaged.

    Attributes:
        reason: why not, in words for the report.
    """

    reason: str


@dataclass(frozen=True)
class Prediction:
    """A classifier's answer for one utterance. The metric is the unweighted average recall.

    Attributes:
        true: the utterance's class, or None to leave it out.
        predicted: the classifier's.
        by_speaker: whether the metric is taken for each speaker, and then averaged.
    """

    true: str | None
    predicted: str
    by_speaker: bool = False


@dataclass(frozen=True)
class Metric:
    """How reports show one of a utility metric's values.

    Attributes:
        name: the heading of its column.
        higher_is_better: which way is better for the anonymizer, or None if neither is.
        decimals: the decimal places to print.
    """

    name: str
    higher_is_better: bool | None = None
    decimals: int = 2


#: What a utility metric returns for one utterance, by name. Numbers are averaged over utterances.
#: Strings are only kept, in the per-utterance table. Arrays go to `measure_together` if the
#: class defines that, and else to `summarise`.
Measures = Mapping[str, float | Ratio | Prediction | Missing | str | Array]


class UtilityMetric(Fittable):
    """A measure of what anonymized speech is still good for. Define `measure`.

    One that defines `fit` and `load` is fitted once, on the original speech of `data.train`.

    Attributes:
        batch_size: the most clips that `measure_batch` gets at once.
        outputs: how to show each of its values, by the name that `measure` gives it.
    """

    batch_size: int = 1
    outputs: Mapping[str, Metric] = MappingProxyType({})

    @property
    def learns(self) -> bool:
        """Whether the runner calls `fit` first. By default, whether it has a `fit(training)`."""
        return super().learns and len(inspect.signature(self.fit).parameters) == 1

    def measure(self, clip: Clip, original: Clip) -> Measures:
        """Returns the values for one trial utterance, by the name of each metric.

        Args:
            clip: the anonymized utterance.
            original: the same utterance before anonymization.
        """
        raise NotImplementedError(f"{type(self).__name__} must define measure")

    def measure_batch(self, clips: Sequence[Clip], originals: Sequence[Clip]) -> Sequence[Measures]:
        """Returns the values for each clip. Define it in place of `measure` for speed.

        Args:
            clips: up to `batch_size` anonymized utterances.
            originals: the same utterances before anonymization.
        """
        return [self.measure(*pair) for pair in zip(clips, originals, strict=True)]

    def measure_together(
        self, utterances: Sequence[Utterance], arrays: Mapping[str, Array]
    ) -> Sequence[Measures]:
        """Returns each utterance's values, where those need the whole set, as in cross-validation.

        Unlike those of `summarise`, they get intervals.

        Args:
            utterances: all the trial utterances of an evaluation set.
            arrays: each array of `measure`, stacked with a row for each utterance.
        """
        raise NotImplementedError

    def summarise(
        self, utterances: Sequence[Utterance], arrays: Mapping[str, Array]
    ) -> Mapping[str, float | Missing]:
        """Returns metrics of a whole set, by name. Needed only if `measure` returns arrays.

        Args:
            utterances: the trial utterances, or those of one gender.
            arrays: each array of `measure`, stacked with a row for each utterance.
        """
        raise NotImplementedError(f"{type(self).__name__} measures arrays, so it must summarise")


def analyses_of(plugin: Plugin) -> list[Analysis]:
    """All the analyses that a plugin declares, those of source speech first."""
    if isinstance(plugin, Anonymizer):
        return [*plugin.source_analyses, *plugin.target_analyses]
    if isinstance(plugin, Encoder):
        return list(plugin.original_analyses)
    return attacker_analyses(plugin) if isinstance(plugin, Attacker) else []


def attacker_analyses(attacker: Attacker) -> list[Analysis]:
    """Its `analyses`, unless it has an attribute of that name for a purpose of its own."""
    declared = attacker.analyses if isinstance(attacker.analyses, list | tuple) else ()
    return [each for each in declared if isinstance(each, Analysis)]
