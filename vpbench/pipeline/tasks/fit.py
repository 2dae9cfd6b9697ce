"""Fits any plugin that learns: an anonymizer, an encoder or an attacker."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

from vpbench.engine.pool import training_threads
from vpbench.engine.task import Job, Resources, Task
from vpbench.files import write_json
from vpbench.keys import seed_of
from vpbench.pipeline.tasks.rank_processes import in_ranks
from vpbench.pipeline.tasks.resolved_plugin import ResolvedPlugin, prepare_torch, seed_globals
from vpbench.pipeline.tasks.speech import Speech, target_pool
from vpbench.plugins.contracts import Fittable
from vpbench.plugins.cost_hint import CostHint, filled, fit_seconds
from vpbench.plugins.inputs import Training
from vpbench.plugins.registry import KINDS

LOG = "log.json"


@dataclass(frozen=True)
class Fit(Task):
    """Runs a plugin's `fit`, and stores what it saved and logged."""

    resolved: ResolvedPlugin
    speech: tuple[Speech, ...]
    role: str
    seed: tuple[int, int]
    targets: tuple[Speech, ...] = ()
    originals: tuple[Speech, ...] = ()
    parallel: bool = field(default=False, compare=False)
    ranks: int = 1

    stage: ClassVar[str] = "fit"
    version: ClassVar[int] = 1

    @property
    def resources(self) -> Resources:
        factory = self.resolved.factory
        usual = CostHint(
            fit_per_second=0.2 if self.parallel else 0.0003,
            fit_fixed=KINDS[factory.address.kind].fit_seconds,
        )
        # A plugin fits those of its encoders that come unfitted, and their hints stand for its own.
        hint = factory.cost_hint
        for encoder in self.resolved.encoders.values():
            if encoder.state is None and factory.address.kind != "anonymizer":
                hint = filled(hint, encoder.factory.cost_hint)
        seconds = fit_seconds(filled(hint, usual), sum(part.seconds for part in self.speech))
        if self.parallel:
            seconds /= training_threads()
        resources = self.resolved.resources("fitting", seconds)
        return replace(resources, parallel=self.parallel and not resources.gpu, ranks=self.ranks)

    def run(self, job: Job) -> None:
        (job.folder / "state").mkdir()
        if self.ranks > 1:
            self.resolved.watch_files()
            in_ranks(self._fit, job, self.ranks)
        else:
            self._fit(job)

    def _fit(self, job: Job) -> None:
        plugin = self.resolved.build(job.device)  # never the one that is kept loaded
        assert isinstance(plugin, Fittable)
        log: list[dict[str, float]] = []
        clips = []
        for i, part in enumerate(self.speech):
            clips += part.clips(self.role, (self.seed, i))
        training = Training(
            clips=clips,
            folder=job.folder / "state",
            scratch=job.scratch,
            seed=seed_of(self.seed) % 2**63,
            targets=list(target_pool(self.targets).values()),
            originals=[clip for part in self.originals for clip in part.clips(self.role)],
            log=lambda **figures: log.append({n: _number(v) for n, v in figures.items()}),
            progress=job.progress,
        )
        prepare_torch(job.threads)
        seed_globals(training.seed)
        plugin.fit(training)
        write_json(job.folder / LOG, log)


def _number(value: float) -> float:
    return value if type(value) is int else float(value)  # also from NumPy or torch
