"""The tasks that break an attack's scores down: by groups of speakers, and by gallery size."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import ClassVar

import numpy as np

from vpbench.data.trials import Trials
from vpbench.data.utterance import Utterance
from vpbench.engine.task import Job, Output, Resources, Task
from vpbench.files import write_json
from vpbench.keys import Keyed
from vpbench.metrics.intervals import Masks
from vpbench.pipeline.tasks.attack import (
    ESTIMATES,
    eers_over_seeds,
    pass_on_reads,
    stored_values,
    summarising,
)


@dataclass(frozen=True)
class Groups(Keyed):
    """The groups of `group_by` among the trial utterances of an evaluation set.

    Attributes:
        members: the positions of each group's utterances, by a name such as "accent=irish".
        size: how many trial utterances there are.
    """

    members: dict[str, list[int]]
    size: int

    is_plain: ClassVar[bool] = True

    @classmethod
    def of(cls, utterances: Sequence[Utterance], labels: Sequence[str]) -> "Groups":
        members: dict[str, list[int]] = {}
        for label in labels:
            for position, utterance in enumerate(utterances):
                if value := utterance.label(label):
                    members.setdefault(f"{label}={value}", []).append(position)
        return cls(dict(sorted(members.items())), len(utterances))

    def masks(self) -> Masks:
        positions = np.arange(self.size)
        return {name: np.isin(positions, own) for name, own in self.members.items()}


@dataclass(frozen=True)
class SummariseGroups(Task):
    """The EER of each group's trial utterances, against all the speakers that they meet."""

    trials: Trials
    groups: Groups
    runs: tuple[Output, ...]

    stage: ClassVar[str] = "summarise"
    version: ClassVar[int] = 1

    @property
    def resources(self) -> Resources:
        return summarising(self.trials, len(self.runs))

    def run(self, job: Job) -> None:
        tried, is_target = self.trials.pairs()[:, 1], self.trials.is_target()
        masks = {}
        for name, of_utterances in self.groups.masks().items():
            mask = of_utterances[tried]
            if is_target[mask].any() and not is_target[mask].all():
                masks[name] = mask
        found = eers_over_seeds(self.trials, stored_values(self.runs), masks)
        write_json(job.folder / ESTIMATES, {k: list(map(asdict, v)) for k, v in found.items()})
        pass_on_reads(job, self.runs)


@dataclass(frozen=True)
class SummariseGalleries(Task):
    """Linkability and singling out, for each number of speakers."""

    trials: Trials
    sizes: tuple[int, ...]
    runs: tuple[Output, ...]

    stage: ClassVar[str] = "summarise"
    version: ClassVar[int] = 1

    @property
    def resources(self) -> Resources:
        return summarising(self.trials, len(self.runs))

    def run(self, job: Job) -> None:
        from vpbench.metrics.privacy.gallery import gallery_estimates  # SciPy would slow the driver

        found = gallery_estimates(self.trials, stored_values(self.runs), self.sizes)
        write_json(job.folder / ESTIMATES, {k: list(map(asdict, v)) for k, v in found.items()})
        pass_on_reads(job, self.runs)
