"""The tasks of an attribute attack: a class for each trial utterance, and how many are right."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import ClassVar

from vpbench.csvfile import write_csv
from vpbench.data.utterance import class_name
from vpbench.engine.task import Job, Output, Resources, Task
from vpbench.files import read_json, write_json
from vpbench.metrics.recall import chance_estimate, uar_estimates
from vpbench.pipeline.tasks.attack import ESTIMATES
from vpbench.pipeline.tasks.breakdown import Groups
from vpbench.pipeline.tasks.output_checks import ContractError
from vpbench.pipeline.tasks.resolved_plugin import encoders_within
from vpbench.pipeline.tasks.shard import ShardTask
from vpbench.pipeline.tasks.speech import RECORDS, Shard
from vpbench.plugins.contracts import AttributeAttacker
from vpbench.plugins.cost_hint import CostHint
from vpbench.plugins.evaluation_clips import encoders_see_their_own, evaluation_clip


@dataclass(frozen=True)
class Predict(ShardTask):
    """Stores the class that an attribute attacker finds likeliest for each utterance."""

    seed: int

    stage: ClassVar[str] = "embed"
    version: ClassVar[int] = 1
    verb: ClassVar[str] = "inferring"
    usual_cost: ClassVar[CostHint] = CostHint(per_second=0.0005)

    def run(self, job: Job) -> None:
        attacker, classes = self.resolved.plugin(AttributeAttacker, job), []
        with encoders_see_their_own(encoders_within(attacker), set()):
            for clip in self.speech.clips("any", self.seed):
                with self.resolved.working_on(job, [clip]):
                    classes.append(_likeliest(attacker.predict(evaluation_clip(clip, (), set()))))
        write_json(job.folder / RECORDS, classes)


@dataclass(frozen=True)
class SummarisePredictions(Task):
    """An attribute attack's unweighted average recall. `true` has "" for an unknown class."""

    shards: tuple[Shard, ...]
    true: tuple[str, ...]
    predictions: tuple[Output, ...]
    groups: Groups

    stage: ClassVar[str] = "summarise"
    version: ClassVar[int] = 1

    @property
    def resources(self) -> Resources:
        return Resources("summarising an attribute")

    def run(self, job: Job) -> None:
        utterances = [utterance for shard in self.shards for utterance in shard.utterances]
        predicted = [name for each in self.predictions for name in read_json(each.folder / RECORDS)]
        uars = uar_estimates(utterances, self.true, predicted, more_groups=self.groups.masks())
        found = {"uar": list(map(asdict, uars)), "uar_chance": [asdict(chance_estimate(self.true))]}
        write_json(job.folder / ESTIMATES, found)
        rows = zip(utterances, self.true, predicted, strict=True)
        header = ("utterance", "speaker", "true", "predicted")
        write_csv(job.folder / "table.csv", header, ((u.id, u.speaker, *r) for u, *r in rows))


def _likeliest(scores: object) -> str:
    if not isinstance(scores, Mapping) or not scores:
        raise ContractError(f"returned {scores!r:.40} instead of scores")
    if not all(math.isfinite(score) for score in scores.values()):
        raise ContractError("returned NaN or infinity as a score")
    return class_name(str(max(scores, key=lambda name: scores[name]))) or ""
