"""The tasks of an attack: features, embeddings, scores, and the EER of those."""

import inspect
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from vpbench.arrays import Array
from vpbench.csvfile import write_csv
from vpbench.data.pooled_trials import PooledTrials
from vpbench.data.trials import Trials
from vpbench.engine.task import Job, Output, Resources, Task
from vpbench.files import read_json, write_json
from vpbench.keys import seed_of
from vpbench.metrics.intervals import Estimate, Masks, eer_estimates
from vpbench.pipeline.tasks.analysis import store_features
from vpbench.pipeline.tasks.output_checks import ContractError, finite_array, one_for_each
from vpbench.pipeline.tasks.resolved_plugin import ResolvedPlugin, encoders_within, seed_globals
from vpbench.pipeline.tasks.shard import ShardTask
from vpbench.pipeline.tasks.speech import Shards
from vpbench.plugins.contracts import Attacker, Encoder, Fusion
from vpbench.plugins.cost_hint import CostHint
from vpbench.plugins.evaluation_clips import encoders_see_their_own, evaluation_clip

VALUES, ESTIMATES = "values.npy", "estimates.json"
#: The hidden fields of evaluation clips that the attacker read. Each task passes them on.
READS = "reads.json"
# Guesses for one trial.
SCORE_SECONDS, SUMMARY_SECONDS, SCORE_LINE_BYTES = 1e-6, 5e-6, 55


@dataclass(frozen=True)
class Features(ShardTask):
    """Stores an encoder's frozen features, which all attackers share."""

    stage: ClassVar[str] = "features"
    version: ClassVar[int] = 1
    verb: ClassVar[str] = "encoding with"
    usual_cost: ClassVar[CostHint] = CostHint(per_second=0.005, bytes_per_second=1000)

    def run(self, job: Job) -> None:
        store_features(job, self.resolved, self.resolved.plugin(Encoder, job), self.speech)


@dataclass(frozen=True)
class Embed(Task):
    """Stores an attacker's embeddings of evaluation speech.

    It takes several shards, since most attackers are quick, and of many only a few are kept.
    `seed` holds the protocol's seed and the attacker's, as in the other tasks of an attack.
    """

    resolved: ResolvedPlugin
    speech: Shards
    seed: tuple[int, int]

    stage: ClassVar[str] = "embed"
    version: ClassVar[int] = 2

    @property
    def resources(self) -> Resources:
        seconds = sum(part.seconds for part in self.speech)
        pace = 0.0003
        for encoder in self.resolved.encoders.values():
            pace += encoder.factory.cost_hint.embed_per_second or 0
        return self.resolved.resources("attacking with", pace * seconds, size=seconds * 1000)

    def run(self, job: Job) -> None:
        attacker = self.resolved.plugin(Attacker, job)
        clips = [clip for part in self.speech for clip in part.clips("any", self.seed)]
        vectors, reads = [], set[str]()
        with encoders_see_their_own(encoders_within(attacker), reads):
            for clip in clips:
                with self.resolved.working_on(job, [clip]):
                    vector = attacker.embed(evaluation_clip(clip, attacker.knows, reads))
                    vectors.append(finite_array(vector, "an embedding", 1))
                    if not vectors[-1].any():
                        raise ContractError("returned an embedding of zeros, with no direction")
                    if len(vectors[-1]) != len(vectors[0]):
                        raise ContractError("returned embeddings of different sizes")
        np.save(job.folder / VALUES, np.stack(vectors))
        write_json(job.folder / READS, sorted(reads))


@dataclass(frozen=True)
class Score(Task):
    """Stores a score for each trial.

    Attributes:
        enrol: the embeddings of the enrolment utterances, one copy after the other.
        trial: those of the single trial utterances.
        groups: the positions of the utterances to pool, if these are pooled trials.
    """

    resolved: ResolvedPlugin
    trials: Trials
    enrol: tuple[Output, ...]
    trial: tuple[Output, ...]
    seed: tuple[int, int]
    groups: tuple[tuple[int, ...], ...] = ()

    stage: ClassVar[str] = "score"
    version: ClassVar[int] = 1

    @property
    def resources(self) -> Resources:
        return _scoring(self.resolved, self.trials)

    def run(self, job: Job) -> None:
        attacker = self.resolved.plugin(Attacker, job)
        enrol, trial = (np.concatenate(stored_values(side)) for side in (self.enrol, self.trial))
        copies = enrol.reshape(-1, len(self.trials.enrol), enrol.shape[1])
        enrolments = [np.concatenate(copies[:, own]) for own in self.trials.models.values()]
        seed_globals(seed_of(self.seed))
        if self.groups:
            trial = np.stack([_pooled(attacker, trial[list(group)]) for group in self.groups])
        _save_scores(job, attacker.score(enrolments, trial, self.trials.pairs()), self.trials)
        pass_on_reads(job, self.enrol + self.trial)


@dataclass(frozen=True)
class Fuse(Task):
    """Stores a fusion's score for each trial.

    `scores` has each member's. `folds` has held-out trials, with each member's scores there.
    """

    resolved: ResolvedPlugin
    trials: Trials
    scores: tuple[Output, ...]
    folds: tuple[tuple[Trials, tuple[Output, ...]], ...]
    seed: tuple[int, int]

    stage: ClassVar[str] = "score"
    version: ClassVar[int] = 1

    @property
    def resources(self) -> Resources:
        return _scoring(self.resolved, self.trials)

    def run(self, job: Job) -> None:
        fusion = self.resolved.plugin(Fusion, job)
        held_out = np.concatenate(
            [np.column_stack(stored_values(scores)) for _, scores in self.folds]
        )
        is_target = np.concatenate([trials.is_target() for trials, _ in self.folds])
        seed_globals(seed_of(self.seed))
        fused = fusion.combine(np.column_stack(stored_values(self.scores)), held_out, is_target)
        _save_scores(job, fused, self.trials)
        pass_on_reads(job, self.scores)


@dataclass(frozen=True)
class SummariseScores(Task):
    """The metrics over `runs`, one for each attacker seed, and a readable score file of each."""

    trials: Trials
    runs: tuple[Output, ...]

    stage: ClassVar[str] = "summarise"
    version: ClassVar[int] = 3

    @property
    def resources(self) -> Resources:
        return summarising(self.trials, len(self.runs), SCORE_LINE_BYTES)

    def run(self, job: Job) -> None:
        from vpbench.metrics.privacy.scores import other_estimates  # SciPy would slow the driver

        runs = stored_values(self.runs)
        for number, scores in enumerate(runs, 1):
            self._write_scores(job.folder / f"{number}.csv", scores)
        estimates = eers_over_seeds(self.trials, runs)
        estimates |= other_estimates(self.trials, runs)
        write_json(job.folder / ESTIMATES, {k: list(map(asdict, v)) for k, v in estimates.items()})
        pass_on_reads(job, self.runs)

    def _write_scores(self, file: Path, scores: Array) -> None:
        models, ids = list(self.trials.models), [utterance.id for utterance in self.trials.trial]
        labels = np.where(self.trials.is_target(), "target", "nontarget").tolist()
        trials = zip(self.trials.pairs().tolist(), scores.tolist(), labels, strict=True)
        rows = ((models[i], ids[j], score, label) for (i, j), score, label in trials)
        write_csv(file, ("enrol", "trial", "score", "label"), rows)


@dataclass(frozen=True)
class SummarisePools(Task):
    """The EER of pooled trials, from `runs`: their scores under each attacker seed."""

    pool: PooledTrials
    runs: tuple[Output, ...]

    stage: ClassVar[str] = "summarise"
    version: ClassVar[int] = 1

    @property
    def resources(self) -> Resources:
        return summarising(self.pool.trials, len(self.runs))

    def run(self, job: Job) -> None:
        estimates = eers_over_seeds(self.pool.trials, stored_values(self.runs))
        of_all = {
            metric: [asdict(replace(found[0], group=self.pool.name))]
            for metric, found in estimates.items()
        }
        write_json(job.folder / ESTIMATES, of_all)
        pass_on_reads(job, self.runs)


def _scoring(attacker: ResolvedPlugin, trials: Trials) -> Resources:
    return attacker.resources("scoring with", 0.05 + SCORE_SECONDS * trials.count, 8 * trials.count)


def summarising(trials: Trials, runs: int, bytes_per_trial: float = 0) -> Resources:
    """What a task needs that resamples the trials' scores under `runs` attacker seeds."""
    scores = trials.count * runs
    seconds = 0.08 + SUMMARY_SECONDS * scores
    return Resources("summarising scores", seconds, size=bytes_per_trial * scores)


def eers_over_seeds(
    trials: Trials, runs: Sequence[Array], masks: Masks | None = None
) -> dict[str, list[Estimate]]:
    """The mean EER over the seeds. With several, also its deviation and each seed's own EER."""
    found = {"eer": eer_estimates(trials, runs, masks)}
    if len(runs) == 1:
        return found
    each_seed = [eer_estimates(trials, [scores], masks) for scores in runs]
    found["eer_sd"] = []
    for of_group in zip(*each_seed, strict=True):
        deviation = float(np.std([estimate.value for estimate in of_group], ddof=1))
        found["eer_sd"].append(Estimate(of_group[0].group, deviation, None, None, len(runs)))
    for number, estimates in enumerate(each_seed, 1):
        found[f"eer_seed{number}"] = [replace(each, resamples=[]) for each in estimates]
    return found


def _pooled(attacker: Attacker, embeddings: Array) -> Array:
    """By the attacker's `pool`, unless it uses that name for something else, such as a layer."""
    is_ours = inspect.ismethod(attacker.pool)
    pooled = attacker.pool(embeddings) if is_ours else Attacker.pool(attacker, embeddings)
    return finite_array(pooled, "a pooled embedding", 1)


def pass_on_reads(job: Job, inputs: Sequence[Output]) -> None:
    reads = {name for output in inputs for name in read_json(output.folder / READS)}
    write_json(job.folder / READS, sorted(reads))


def stored_values(outputs: Sequence[Output]) -> list[Array]:
    return [np.load(output.folder / VALUES).astype(np.float64) for output in outputs]


def _save_scores(job: Job, scores: object, trials: Trials) -> None:
    array = finite_array(scores, "scores (one for each pair)", 1)
    one_for_each(range(len(array)), trials.pairs())
    np.save(job.folder / VALUES, array)
