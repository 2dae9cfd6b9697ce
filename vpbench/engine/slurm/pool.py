"""Packs the tasks that are ready into job arrays, and submits again what a lost job left."""

import math
import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from pathlib import Path

from vpbench.engine.slurm.queue import Queue, Slot
from vpbench.engine.slurm.site import Site
from vpbench.engine.store import Store
from vpbench.engine.task import Resources, Task
from vpbench.engine.worker import Failure
from vpbench.files import read_json
from vpbench.problems import input_error

SHORTEST_POLL, LONGEST_POLL = 0.5, 15  # seconds
LONGEST_SILENCE = 900  # of a controller that is being restarted
SHORTEST_JOB = 20  # guessed seconds; starting Python and loading a model take about as long


def check_cluster(store: Store) -> None:
    if missing := [name for name in ("sbatch", "squeue", "srun") if not shutil.which(name)]:
        raise input_error(
            f"--executor slurm: {missing[0]} is not on PATH; run this on a login node"
        )
    if set(str(store.root)) & set("%'\\\n"):
        raise input_error(f"--cache {store.root}: Slurm cannot log to a path with %, ' or \\ in it")


class SlurmPool:
    def __init__(self, store: Store, jobs: int, site: Site, log: Path) -> None:
        self.store, self.jobs, self.site = store, jobs, site
        self.queue = Queue(store, site, log)
        self.waiting: dict[str, Task] = {}
        self.out: dict[Slot, list[Task]] = {}
        self.checkpoints_when_sent: dict[str, int] = {}
        self.lost: Counter[str] = Counter()
        self.changed = self.answered = time.monotonic()

    def has_room(self, resources: Resources) -> bool:
        return True

    def start(self, task: Task) -> None:
        self.waiting[task.key] = task

    def shares(self) -> dict[str, float]:
        return {}

    def withdraw(self, wanted: Container[str]) -> list[str]:
        return [self.waiting.pop(key).key for key in list(self.waiting) if key not in wanted]

    def stop(self) -> None:
        self.queue.cancel(slot for slot, tasks in self.out.items() if tasks)

    def wait(self, seconds: float) -> dict[str, Failure | None]:
        if not self.waiting or len(self.out) >= self.jobs:
            quiet = time.monotonic() - self.changed
            time.sleep(min(max(quiet / 10, SHORTEST_POLL), LONGEST_POLL))
        try:
            alive = self.queue.alive()
        except ConnectionError:
            if not self.out or time.monotonic() - self.answered > LONGEST_SILENCE:
                raise
            time.sleep(LONGEST_POLL)
            return {}
        self.answered = time.monotonic()
        ended: dict[str, Failure | None] = {}
        for slot in list(self.out):
            ended |= self._collect(slot, slot in alive)
        if ended:  # first let the scheduler add what they make ready, so that jobs are fewer
            self.changed = time.monotonic()
        elif self.waiting:
            self._adopt([slot for slot in alive if not slot.report.exists()])
            self._submit()
        return ended

    def _collect(self, slot: Slot, alive: bool) -> dict[str, Failure | None]:
        tasks, ended = self.out[slot], dict[str, Failure | None]()
        report = read_json(slot.report) if slot.report.exists() else None
        while tasks and (tasks[0].key in (report or ()) or self.store.has(tasks[0].key)):
            message = (report or {}).get(key := tasks.pop(0).key)
            ended[key] = Failure(message) if message else None
        if tasks and alive and report is None:
            return ended
        if tasks and report is None and self._is_hopeless(tasks[0].key):
            times = self.lost[tasks[0].key]
            ended[tasks.pop(0).key] = Failure(
                f"its Slurm job was lost {times} times without progress; it may need more `time` "
                f"or `mem`. The last one's output is in {slot.folder}"
            )
        self.waiting.update((task.key, task) for task in self.out.pop(slot))
        return ended

    def _is_hopeless(self, key: str) -> bool:
        """A training that wrote a checkpoint may outlast any number of time limits."""
        before, now = self.checkpoints_when_sent.get(key, 0), self.store.last_checkpoint(key)
        self.lost[key] = 1 if now > before else self.lost[key] + 1
        return now <= before and self.lost[key] > self.site.retries

    def _adopt(self, slots: Sequence[Slot]) -> None:
        """The jobs of an earlier driver, or of another that shares the cache."""
        for slot in slots:
            if slot not in self.out and (keys := [k for k in slot.keys() if k in self.waiting]):  # noqa: SIM118
                self._hand_out(slot, [self.waiting[key] for key in keys])

    def _submit(self) -> None:
        kinds = defaultdict(list)
        for task in self.waiting.values():
            kinds[task.resources.gpu, task.resources.parallel, task.resources.ranks].append(task)
        for _, tasks in sorted(kinds.items(), reverse=True):  # the scarce and the long ones first
            room = self.jobs - len(self.out)
            if bundles := bundled(tasks, self.jobs, 60 * self.site.job_minutes)[: max(room, 0)]:
                slots = self.queue.new_slots(bundles)
                for slot, bundle in zip(slots, bundles, strict=True):
                    self._hand_out(slot, bundle)
                self.queue.submit(slots, bundles)
                self.changed = time.monotonic()

    def _hand_out(self, slot: Slot, tasks: Sequence[Task]) -> None:
        self.out[slot] = [self.waiting.pop(task.key) for task in tasks]
        self.checkpoints_when_sent.update((t.key, self.store.last_checkpoint(t.key)) for t in tasks)


def bundled(tasks: Sequence[Task], jobs: int, longest: float) -> list[list[Task]]:
    """In order, and in about `jobs` equal parts, unless those would be too short or too long."""
    share = sum(task.resources.seconds for task in tasks) / jobs
    limit, filled = min(max(share, SHORTEST_JOB), longest), math.inf
    bundles: list[list[Task]] = []
    for task in tasks:
        if filled + task.resources.seconds > limit:
            bundles.append([])
            filled = 0
        bundles[-1].append(task)
        filled += task.resources.seconds
    return bundles
