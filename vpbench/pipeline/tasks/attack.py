"""The tasks of an attack: features, embeddings, scores, and the EER of those."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import ClassVar

import numpy as np

from vpbench.arrays import Array
from vpbench.csvfile import write_csv
from vpbench.data.trials import Trials
from vpbench.engine.task import Job, Output, Resources, Task
from vpbench.files import write_json
from vpbench.metrics.intervals import Estimate, eer_estimates
from vpbench.pipeline.tasks.analysis import store_features
from vpbench.pipeline.tasks.output_checks import ContractError, finite_array, one_for_each
from vpbench.pipeline.tasks.resolved_plugin import ResolvedPlugin, seed_globals
from vpbench.pipeline.tasks.shard import ShardTask
from vpbench.pipeline.tasks.speech import Shards
from vpbench.plugins.contracts import Attacker, Encoder, Fusion

VALUES, ESTIMATES = "values.npy", "estimates.json"


@dataclass(frozen=True)
class Features(ShardTask):
    stage: ClassVar[str] = "features"
    version: ClassVar[int] = 1
    verb: ClassVar[str] = "encoding with"
    speed: ClassVar[float] = 150
    size: ClassVar[float] = 20_000

    def run(self, job: Job) -> None:
        store_features(job, self.resolved, self.resolved.plugin(Encoder, job), self.speech)


@dataclass(frozen=True)
class Embed(Task):
    """It takes several shards, since most attackers are quick, and of many only a few are kept."""

    resolved: ResolvedPlugin
    speech: Shards

    stage: ClassVar[str] = "embed"
    version: ClassVar[int] = 1

    @property
    def resources(self) -> Resources:
        seconds = sum(part.seconds for part in self.speech)
        return self.resolved.resources("attacking with", seconds / 2000, size=seconds * 1000)

    def run(self, job: Job) -> None:
        attacker = self.resolved.plugin(Attacker, job)
        vectors = []
        for clip in (clip for part in self.speech for clip in part.clips("any")):
            with self.resolved.working_on(job, [clip]):
                vectors.append(finite_array(attacker.embed(clip), "an embedding", 1))
                if not vectors[-1].any():
                    raise ContractError("returned an embedding of zeros, which has no direction")
                if len(vectors[-1]) != len(vectors[0]):
                    raise ContractError("returned embeddings of different sizes")
        np.save(job.folder / VALUES, np.stack(vectors))


@dataclass(frozen=True)
class Score(Task):
    """`enrol` and `trial` are the embeddings of those sides of `trials`, in order."""

    resolved: ResolvedPlugin
    trials: Trials
    enrol: tuple[Output, ...]
    trial: tuple[Output, ...]

    stage: ClassVar[str] = "score"
    version: ClassVar[int] = 1

    @property
    def resources(self) -> Resources:
        return self.resolved.resources("scoring with", 0.1)

    def run(self, job: Job) -> None:
        attacker = self.resolved.plugin(Attacker, job)
        enrol, trial = (np.concatenate(_values(side)) for side in (self.enrol, self.trial))
        enrolments = [enrol[places] for places in self.trials.models.values()]
        seed_globals(0)
        _save_scores(job, attacker.score(enrolments, trial, self.trials.pairs()), self.trials)


@dataclass(frozen=True)
class Fuse(Task):
    """`scores` has each member's. `folds` has held-out trials, with each member's scores there."""

    resolved: ResolvedPlugin
    trials: Trials
    scores: tuple[Output, ...]
    folds: tuple[tuple[Trials, tuple[Output, ...]], ...]

    stage: ClassVar[str] = "score"
    version: ClassVar[int] = 1

    @property
    def resources(self) -> Resources:
        return self.resolved.resources("scoring with", 0.1)

    def run(self, job: Job) -> None:
        fusion = self.resolved.plugin(Fusion, job)
        held_out = np.concatenate([np.column_stack(_values(scores)) for _, scores in self.folds])
        is_target = np.concatenate([trials.is_target() for trials, _ in self.folds])
        seed_globals(0)
        fused = fusion.combine(np.column_stack(_values(self.scores)), held_out, is_target)
        _save_scores(job, fused, self.trials)


@dataclass(frozen=True)
class SummariseScores(Task):
    """The figures over `runs`, one for each attacker seed, and a readable score file of each."""

    trials: Trials
    runs: tuple[Output, ...]

    stage: ClassVar[str] = "summarise"
    version: ClassVar[int] = 3

    def run(self, job: Job) -> None:
        runs = _values(self.runs)
        models, ids = list(self.trials.models), [utterance.id for utterance in self.trials.trial]
        labels = np.where(self.trials.is_target(), "target", "nontarget").tolist()
        for number, scores in enumerate(runs, 1):
            rows = zip(self.trials.pairs().tolist(), scores.tolist(), labels, strict=True)
            write_csv(
                job.folder / f"{number}.csv",
                ("enrol", "trial", "score", "label"),
                ((models[i], ids[j], score, label) for (i, j), score, label in rows),
            )
        estimates = {"eer": eer_estimates(self.trials, runs)}
        if len(runs) > 1:
            each = [eer_estimates(self.trials, [scores]) for scores in runs]
            estimates["eer_sd"] = [
                Estimate(
                    e[0].group, float(np.std([x.value for x in e], ddof=1)), None, None, len(e)
                )
                for e in zip(*each, strict=True)
            ]
            for number, found in enumerate(each, 1):
                estimates[f"eer_seed{number}"] = [replace(e, resamples=[]) for e in found]
        from vpbench.metrics.privacy.scores import (
            other_estimates,  # SciPy would slow the driver's start
        )

        estimates |= other_estimates(self.trials, runs)
        write_json(job.folder / ESTIMATES, {k: list(map(asdict, v)) for k, v in estimates.items()})


def _values(outputs: Sequence[Output]) -> list[Array]:
    return [np.load(output.folder / VALUES).astype(np.float64) for output in outputs]


def _save_scores(job: Job, scores: object, trials: Trials) -> None:
    array = finite_array(scores, "scores", 1)
    one_for_each(range(len(array)), trials.pairs())
    np.save(job.folder / VALUES, array)
