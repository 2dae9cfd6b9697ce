"""The metrics of an attacker's training, with intervals that resample the training speakers."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import ClassVar

import numpy as np

from vpbench.engine.task import Job, Output, Task
from vpbench.files import read_json, write_json
from vpbench.metrics.intervals import Estimate, ratio_estimates
from vpbench.pipeline.tasks.attack import ESTIMATES
from vpbench.pipeline.tasks.fit import LOG
from vpbench.pipeline.tasks.speech import Shards
from vpbench.protocol.layout import SKILLS, TRAINING_FIGURES
from vpbench.training.validation import load_errors


@dataclass(frozen=True)
class SummariseTraining(Task):
    """The mean over `fits`, one for each seed, of the last values that they logged."""

    train: Shards
    fits: tuple[Output, ...]

    stage: ClassVar[str] = "summarise"
    version: ClassVar[int] = 1

    def run(self, job: Job) -> None:
        logs = [read_json(fit.folder / LOG) for fit in self.fits]
        finals = [{name: value for row in log for name, value in row.items()} for log in logs]
        found = {}
        for name in TRAINING_FIGURES:
            if values := [final[name] for final in finals if name in final]:
                n = int(finals[0].get("validation_chunks", 0))
                found[name] = Estimate("all", fmean(values), None, None, n)
        found |= self._resampled([load_errors(fit.folder / "state") for fit in self.fits])
        for name, (error, chance) in SKILLS.items():
            if error in found and chance in found and found[chance].value:
                found[name] = _skill(found[error], found[chance].value)
        write_json(job.folder / ESTIMATES, {name: [asdict(e)] for name, e in found.items()})

    def _resampled(
        self, seeds: Sequence[tuple[list[str], dict[str, list[bool]]]]
    ) -> dict[str, Estimate]:
        known = {u.id: u for part in self.train for u in part.shard.utterances}
        ids, names = seeds[0]
        found = {}
        for name in names:
            errors = 100 * np.mean([wrong[name] for _, wrong in seeds], axis=0)
            shares = np.column_stack([errors, np.ones(len(ids))])
            found[name] = ratio_estimates([known[each] for each in ids], shares)[0]
        return found


def _skill(error: Estimate, chance: float) -> Estimate:
    def skill(value: float) -> float:
        return 100 * (1 - value / chance)

    low, high = (None if bound is None else skill(bound) for bound in (error.high, error.low))
    return Estimate(
        "all", skill(error.value), low, high, error.n, list(map(skill, error.resamples))
    )
