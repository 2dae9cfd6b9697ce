"""The tasks of a utility metric: a record for each utterance, and the values from those."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import compress
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from safetensors.numpy import load_file, save_file

from vpbench.arrays import Array
from vpbench.csvfile import write_csv
from vpbench.data.utterance import Utterance
from vpbench.engine.task import Job, Output, Resources, Task
from vpbench.files import read_json, write_json
from vpbench.metrics.intervals import Estimate, Masks, gender_masks, ratio_estimates
from vpbench.metrics.recall import chance_estimate, uar_estimates
from vpbench.pipeline.tasks.attack import ESTIMATES
from vpbench.pipeline.tasks.breakdown import Groups
from vpbench.pipeline.tasks.output_checks import ContractError, finite_array, one_for_each
from vpbench.pipeline.tasks.resolved_plugin import ResolvedPlugin
from vpbench.pipeline.tasks.shard import ShardTask
from vpbench.pipeline.tasks.smaller_batches import within_memory
from vpbench.pipeline.tasks.speech import RECORDS, Shard, Speech
from vpbench.plugins.contracts import Measures, Missing, Prediction, Ratio, UtilityMetric
from vpbench.plugins.cost_hint import CostHint

ARRAYS = "arrays.safetensors"


@dataclass(frozen=True)
class Measure(ShardTask):
    """Runs a utility metric on a shard.

    A record has [count, total] for a number, {"missing": reason} for none, text as it is, and
    {"true": class, "predicted": class, "by_speaker": bool} for a Prediction.
    Arrays are kept apart, stacked by name.
    """

    seed: int

    stage: ClassVar[str] = "measure"
    version: ClassVar[int] = 1
    verb: ClassVar[str] = "measuring"
    usual_cost: ClassVar[CostHint] = CostHint(per_second=0.03)

    def run(self, job: Job) -> None:
        metric = self.resolved.plugin(UtilityMetric, job)
        clips = self.speech.clips("trial", self.seed)
        originals = Speech(self.speech.shard).clips("trial", self.seed)
        records: dict[int, dict[str, object]] = {}
        arrays: dict[str, dict[int, Array]] = defaultdict(dict)
        # Clips of like length, so that a batch does not wait for its one long member.
        for positions in self.speech.shard.batches(metric.batch_size, by_length=True):
            batch = [clips[i] for i in positions]
            with self.resolved.working_on(job, batch):
                clear = [originals[i] for i in positions]
                results = within_memory(metric.measure_batch, batch, clear)
                for i, measures in zip(positions, one_for_each(results, batch), strict=True):
                    records[i] = _record(measures)
                    for name in measures.keys() - records[i].keys():
                        arrays[name][i] = finite_array(measures[name], name)
        if any(len(each) < len(clips) for each in arrays.values()):
            raise ContractError("returned an array for some utterances only")
        if arrays:
            stacked = {n: np.stack([each[i] for i in sorted(each)]) for n, each in arrays.items()}
            save_file(stacked, job.folder / ARRAYS)
        write_json(job.folder / RECORDS, [records[i] for i in range(len(clips))])


@dataclass(frozen=True)
class SummariseMeasures(Task):
    """A utility metric's values on an evaluation set, and a table of its records."""

    resolved: ResolvedPlugin
    shards: tuple[Shard, ...]
    measures: tuple[Output, ...]
    groups: Groups

    stage: ClassVar[str] = "summarise"
    version: ClassVar[int] = 2

    @property
    def resources(self) -> Resources:
        return self.resolved.resources("summarising", 0.1)

    def run(self, job: Job) -> None:
        utterances = [utterance for shard in self.shards for utterance in shard.utterances]
        records = [r for output in self.measures for r in read_json(output.folder / RECORDS)]
        metric, arrays = self._arrays(job)
        if metric and type(metric).measure_together is not UtilityMetric.measure_together:
            together = one_for_each(metric.measure_together(utterances, arrays), utterances)
            records = [own | _record(more) for own, more in zip(records, together, strict=True)]
            metric = None
        names = list(dict.fromkeys(name for record in records for name in record))
        masks = self.groups.masks()
        found: dict[str, list[Estimate]] = {}
        missing = {}
        for name in names:
            values = [record.get(name) for record in records]
            found |= _estimates(name, utterances, values, masks)
            if reasons := Counter(v["missing"] for v in values if _is(v, "missing")):
                missing[name] = reasons
        for name, group, value, count in _summarised(metric, utterances, arrays, masks):
            found.setdefault(name, [])
            if not isinstance(value, Missing):
                found[name].append(Estimate(group, float(value), None, None, count))
            elif group == "all":
                missing[name] = Counter({value.reason: count})
        estimates = {name: list(map(asdict, own)) for name, own in found.items()}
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

    def _arrays(self, job: Job) -> tuple[UtilityMetric | None, dict[str, Array]]:
        """The arrays that it measured, and the plugin if there are any. Loading it takes time."""
        files = [output.folder / ARRAYS for output in self.measures]
        if not any(map(Path.exists, files)):
            return None, {}
        metric, parts = self.resolved.plugin(UtilityMetric, job), list(map(load_file, files))
        return metric, {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _estimates(
    name: str, utterances: Sequence[Utterance], values: Sequence[Any], masks: Masks
) -> dict[str, list[Estimate]]:
    """A metric's value in each group, from its records. Text has none."""
    if predictions := [value for value in values if _is(value, "predicted")]:
        true = [value["true"] or "" if _is(value, "true") else "" for value in values]
        predicted = [value["predicted"] if _is(value, "predicted") else "" for value in values]
        if not any(true):
            return {name: []}
        uars = uar_estimates(utterances, true, predicted, predictions[0]["by_speaker"], masks)
        return {name: uars, f"{name}_chance": [chance_estimate(true)]}
    if not any(isinstance(value, list | dict) for value in values):
        return {}
    shares = [value if isinstance(value, list) else [math.nan] * 2 for value in values]
    return {name: ratio_estimates(utterances, np.array(shares), masks)}


def _summarised(
    metric: UtilityMetric | None,
    utterances: Sequence[Utterance],
    arrays: Mapping[str, Array],
    masks: Masks,
) -> Iterator[tuple[str, str, float | Missing, int]]:
    """Name, group, value and count of each value that the metric makes of its arrays."""
    for group, mask in (gender_masks(utterances) | dict(masks)).items():
        if metric and mask.any():
            own = list(compress(utterances, mask))
            rows = {name: array[mask] for name, array in arrays.items()}
            for name, value in metric.summarise(own, rows).items():
                if not (isinstance(value, Missing) or math.isfinite(value)):
                    raise ContractError(f"returned NaN or infinity for {name}")
                yield name, group, value, len(own)


def _is(value: Any, key: str) -> bool:
    """Whether a record's value is of the kind that has that key."""
    return isinstance(value, dict) and key in value


def _record(measures: Measures) -> dict[str, object]:
    if not isinstance(measures, Mapping) or not measures:
        raise ContractError(f"returned {measures!r:.40} instead of a mapping of names to values")
    record: dict[str, object] = {}
    for name, value in measures.items():
        if isinstance(value, np.ndarray) and value.size > 1:
            continue
        if isinstance(value, str | Missing):
            record[name] = value if isinstance(value, str) else {"missing": value.reason}
            continue
        if isinstance(value, Prediction):
            record[name] = asdict(value)
            continue
        if value is None:
            raise ContractError(f"returned None for {name}; return vpbench.Missing(reason)")
        try:
            ratio = value if isinstance(value, Ratio) else Ratio(float(value), 1)
        except TypeError:
            raise ContractError(f"returned a {type(value).__name__} for {name}") from None
        record[name] = share = [float(ratio.count), float(ratio.total)]
        if not all(map(math.isfinite, share)):
            raise ContractError(f"returned NaN or infinity for {name}; return Missing(reason)")
    return record


def _cell(value: Any) -> object:
    if isinstance(value, list):
        return value[0] / value[1] if value[1] else None
    return value.get("predicted") if isinstance(value, dict) else value


def _reasons(record: Mapping[str, Any]) -> str:
    return "; ".join(sorted({v["missing"] for v in record.values() if _is(v, "missing")}))
