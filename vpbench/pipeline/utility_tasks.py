"""The tasks of a utility metric: a record for each utterance, and the figures from those."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np

from vpbench.csvfile import write_csv
from vpbench.engine.task import Job, Output, Task
from vpbench.files import read_json, write_json
from vpbench.metrics.intervals import ratio_estimates
from vpbench.pipeline.answers import ContractError, one_for_each
from vpbench.pipeline.attack_tasks import ESTIMATES
from vpbench.pipeline.shard_task import ShardTask
from vpbench.pipeline.speech import RECORDS, Shard, Speech, batches
from vpbench.plugins.contracts import Measures, Missing, Ratio, UtilityMetric


@dataclass(frozen=True)
class Measure(ShardTask):
    """Stores [count, total] for a figure, {"missing": reason} for none, and text as it is."""

    stage: ClassVar[str] = "measure"
    version: ClassVar[int] = 1
    verb: ClassVar[str] = "measuring"
    speed: ClassVar[float] = 10

    def run(self, job: Job) -> None:
        metric = self.spec.plugin(UtilityMetric, job)
        clips, originals = self.speech.clips("trial"), Speech(self.speech.shard).clips("trial")
        # Clips of like length, so that a batch does not wait for its one long member.
        order = sorted(range(len(clips)), key=lambda i: clips[i].utterance.seconds)
        records: dict[int, dict[str, object]] = {}
        for positions in batches(order, metric.batch_size):
            batch = [clips[i] for i in positions]
            with self.spec.working_on(job, batch):
                results = metric.measure_batch(batch, [originals[i] for i in positions])
                records.update(
                    zip(positions, map(_record, one_for_each(results, batch)), strict=True)
                )
        write_json(job.folder / RECORDS, [records[i] for i in range(len(clips))])


@dataclass(frozen=True)
class SummariseMeasures(Task):
    shards: tuple[Shard, ...]
    measures: tuple[Output, ...]

    stage: ClassVar[str] = "summarise"
    version: ClassVar[int] = 2

    def run(self, job: Job) -> None:
        utterances = [utterance for shard in self.shards for utterance in shard.utterances]
        records = [r for output in self.measures for r in read_json(output.folder / RECORDS)]
        names = list(dict.fromkeys(name for record in records for name in record))
        estimates, missing = {}, {}
        for name in names:
            values = [record.get(name) for record in records]
            if any(isinstance(value, list | dict) for value in values):
                shares = [v if isinstance(v, list) else [math.nan] * 2 for v in values]
                estimates[name] = list(map(asdict, ratio_estimates(utterances, np.array(shares))))
            if reasons := Counter(v["missing"] for v in values if isinstance(v, dict)):
                missing[name] = reasons
        write_json(job.folder / ESTIMATES, estimates)
        write_json(job.folder / "missing.json", missing)
        write_csv(
            job.folder / "table.csv",
            ("utterance", "speaker", "gender", *names, "missing"),
            (
                [u.id, u.speaker, u.gender, *(_cell(r.get(name)) for name in names), _reasons(r)]
                for u, r in zip(utterances, records, strict=True)
            ),
        )


def _record(measures: Measures) -> dict[str, object]:
    if not isinstance(measures, Mapping) or not measures:
        raise ContractError(f"returned {measures!r:.40} instead of a mapping of names to values")
    record: dict[str, object] = {}
    for name, value in measures.items():
        if isinstance(value, str | Missing):
            record[name] = value if isinstance(value, str) else {"missing": value.reason}
            continue
        ratio = value if isinstance(value, Ratio) else Ratio(value, 1)
        record[name] = share = [float(ratio.count), float(ratio.total)]
        if not all(map(math.isfinite, share)):
            raise ContractError(f"returned NaN or infinity for {name}; return Missing(reason)")
    return record


def _cell(value: Any) -> object:
    if isinstance(value, list):
        return value[0] / value[1] if value[1] else None
    return None if isinstance(value, dict) else value


def _reasons(record: Mapping[str, Any]) -> str:
    return "; ".join(sorted({v["missing"] for v in record.values() if isinstance(v, dict)}))
