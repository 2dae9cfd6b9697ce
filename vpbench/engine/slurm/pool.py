"""Packs the tasks that are ready into job arrays, and submits again what a lost job left."""

import re
import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from pathlib import Path

from vpbench.engine.slurm.queue import Queue, RefusedError, Slot
from vpbench.engine.slurm.site import Site
from vpbench.engine.store import Store
from vpbench.engine.task import Resources, Task
from vpbench.engine.worker import Failure
from vpbench.files import read_json
from vpbench.problems import input_error

SHORTEST_POLL, LONGEST_POLL = 0.5, 15  # seconds
LONGEST_SILENCE = 900  # of a controller that is being restarted
FILE_DELAY = 120  # until a shared file system shows what another node wrote
LONGEST_FULL_QUEUE = 6 * 3600  # while the user's other jobs take up all that they may submit
#: How sbatch names a limit on the number of jobs, or a controller that is too busy.
TRY_LATER = re.compile("MaxSubmit|GrpSubmit|timed out|temporarily|Unable to contact")
SHORTEST_JOB = 20  # guessed seconds; starting Python and loading a model take about as long


def check_cluster(store: Store) -> None:
    """Raises InputError unless jobs can be submitted from here, and can log to the cache."""
    if missing := [name for name in ("sbatch", "squeue", "srun") if not shutil.which(name)]:
        raise input_error(
            f"--executor slurm: {missing[0]} is not on PATH; run this on a login node"
        )
    if set(str(store.root)) & set("%'\\\n"):
        raise input_error(f"--cache {store.root}: Slurm cannot log to a path with %, ' or \\ in it")


class SlurmPool:
    """The `Executor` for a Slurm cluster.

    Attributes:
        jobs: how many jobs may be submitted at once.
        waiting: the tasks that are in no job yet, by key.
        submitted: for each job, its tasks that have not been seen to end.
        checkpoints_when_sent: the time of each task's last checkpoint when it went into a job.
        lost: how many jobs were lost at each task since it last made progress.
        changed: when a job was last submitted or a task ended. Polling slows down from then on.
        answered: when Slurm last answered.
        over_since: when each job was first seen to be over while its files had not all appeared.
        largest_array: the most jobs to submit at once. A refusal halves it.
        refused: when sbatch refused each single job, since it last took one.
    """

    def __init__(self, store: Store, jobs: int, site: Site, log: Path) -> None:
        self.store, self.jobs, self.site = store, jobs, site
        self.queue = Queue(store, site, log)
        self.waiting: dict[str, Task] = {}
        self.submitted: dict[Slot, list[Task]] = {}
        self.checkpoints_when_sent: dict[str, int] = {}
        self.lost: Counter[str] = Counter()
        self.changed = self.answered = time.monotonic()
        self.over_since: dict[Slot, float] = {}
        self.largest_array = jobs
        self.refused: list[float] = []

    def has_room(self, resources: Resources) -> bool:
        return True

    def start(self, task: Task) -> None:
        self.waiting[task.key] = task

    def shares(self) -> dict[str, float]:
        return {}

    def withdraw(self, wanted: Container[str]) -> list[str]:
        unwanted = [key for key in self.waiting if key not in wanted]
        for key in unwanted:
            del self.waiting[key]
        return unwanted

    def stop(self) -> None:
        self.queue.cancel(slot for slot, tasks in self.submitted.items() if tasks)

    def wait(self, seconds: float) -> dict[str, Failure | None]:
        if not self.waiting or len(self.submitted) >= self.jobs or self.refused:
            quiet = time.monotonic() - self.changed
            time.sleep(min(max(quiet / 10, SHORTEST_POLL), LONGEST_POLL))
        try:
            alive = self.queue.alive()
            killed = self.queue.killed() if self.submitted.keys() - alive else set()
        except ConnectionError:
            if not self.submitted or time.monotonic() - self.answered > LONGEST_SILENCE:
                raise
            time.sleep(LONGEST_POLL)
            return {}
        self.answered = time.monotonic()
        ended: dict[str, Failure | None] = {}
        for slot in list(self.submitted):
            ended |= self._collect(slot, slot in alive, slot in killed)
        if ended:  # first let the scheduler add what they make ready, so that jobs are fewer
            self.changed = time.monotonic()
        elif self.waiting:
            self._adopt(alive)
            self._submit()
        return ended

    def _collect(self, slot: Slot, alive: bool, killed: bool) -> dict[str, Failure | None]:
        """Returns the job's tasks that have ended. If the job is over, the rest wait again."""
        tasks = self.submitted[slot]
        has_report = slot.report.exists()
        report = read_json(slot.report) if has_report else {}
        ended: dict[str, Failure | None] = {}
        while tasks and (report.get(tasks[0].key) or self.store.has(tasks[0].key)):
            key = tasks.pop(0).key
            ended[key] = Failure(report[key]) if report.get(key) else None
        if tasks and not has_report and alive:
            return ended
        # The tasks after a failed one were never tried, and so are not missing.
        is_missing = bool(tasks) and (not has_report or tasks[0].key in report)
        if is_missing and not killed:
            since = self.over_since.setdefault(slot, time.monotonic())
            if time.monotonic() - since < FILE_DELAY:
                return ended
        if is_missing and self._count_loss(tasks[0].key):
            times = self.lost[tasks[0].key]
            ended[tasks.pop(0).key] = Failure(
                f"its Slurm job was lost {times} times without progress; it may need more `time` "
                f"or `mem`. The last one's output is in {slot.folder}"
            )
        self.waiting.update((task.key, task) for task in self.submitted.pop(slot))
        return ended

    def _count_loss(self, key: str) -> bool:
        """Notes that a job was lost at this task, and returns whether to give the task up."""
        if self.store.last_checkpoint(key) > self.checkpoints_when_sent.get(key, 0):
            self.lost[key] = 1  # a training that makes progress may outlast many time limits
            return False
        self.lost[key] += 1
        return self.lost[key] > self.site.retries

    def _adopt(self, slots: Iterable[Slot]) -> None:
        """Leaves tasks to the jobs of an earlier or simultaneous run that already have them."""
        for slot in slots:
            if slot in self.submitted or slot.report.exists():
                continue
            tasks = [self.waiting[key] for key in slot.task_keys() if key in self.waiting]
            if tasks:
                self._hand_out(slot, tasks)

    def _submit(self) -> None:
        kinds = defaultdict(list)
        for task in self.waiting.values():
            kinds[task.resources.gpu, task.resources.parallel, task.resources.ranks].append(task)
        for _, tasks in sorted(kinds.items(), reverse=True):  # the scarce and the long ones first
            room = min(self.jobs - len(self.submitted), self.largest_array)
            if room <= 0:
                return
            bundles = bundled(tasks, self.jobs, 60 * self.site.job_minutes)[:room]
            slots = self.queue.new_slots(bundles)
            for slot, bundle in zip(slots, bundles, strict=True):
                self._hand_out(slot, bundle)
            try:
                self.queue.submit(slots, bundles)
            except RefusedError as error:
                for slot in slots:  # if Slurm has them after all, `_adopt` finds them
                    self.waiting.update((task.key, task) for task in self.submitted.pop(slot))
                self._after_refusal(str(error), len(slots))
            else:
                self.changed, self.refused = time.monotonic(), []

    def _after_refusal(self, message: str, size: int) -> None:
        """Prepares another try. It gives up only once no job of this run would be lost by that."""
        if size > 1:  # the array may be larger than the cluster allows, or than the room left
            self.largest_array = size // 2
            return
        self.refused.append(time.monotonic())
        if TRY_LATER.search(message):
            has_hope = time.monotonic() - self.refused[0] < LONGEST_FULL_QUEUE
        else:
            has_hope = len(self.refused) <= self.site.retries
        if not (has_hope or self.submitted):
            raise input_error(f"Slurm refused a job; see to the site file. {message}")

    def _hand_out(self, slot: Slot, tasks: Sequence[Task]) -> None:
        self.submitted[slot] = [self.waiting.pop(task.key) for task in tasks]
        for task in tasks:
            self.checkpoints_when_sent[task.key] = self.store.last_checkpoint(task.key)


def bundled(tasks: Sequence[Task], jobs: int, longest: float) -> list[list[Task]]:
    """Splits tasks, in order, into about `jobs` equal parts, unless too short or too long."""
    share = sum(task.resources.seconds for task in tasks) / jobs
    limit = min(max(share, SHORTEST_JOB), longest)
    filled = 0.0
    bundles: list[list[Task]] = []
    for task in tasks:
        if not bundles or filled + task.resources.seconds > limit:
            bundles.append([])
            filled = 0
        bundles[-1].append(task)
        filled += task.resources.seconds
    return bundles
