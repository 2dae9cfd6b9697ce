"""A bar for each stage and the time left; in a log file, a line now and then."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta

import rich.progress
from rich.console import Console

from vpbench.engine.pool import training_threads
from vpbench.engine.task import Task

SECONDS_BETWEEN_LINES = 30


class Forecast:
    """An estimate of the time left: tasks' guesses, scaled by the timed ones of each label."""

    def __init__(self, tasks: Iterable[Task]) -> None:
        self.left: defaultdict[str, float] = defaultdict(float)
        self.guessed: defaultdict[str, float] = defaultdict(float)
        self.taken: defaultdict[str, float] = defaultdict(float)
        self.parallel: set[str] = set()  # the labels of tasks that keep several cores busy
        for task in tasks:
            resources = task.resources
            self.left[resources.label] += resources.seconds
            if resources.parallel:
                self.parallel.add(resources.label)

    def remove(self, task: Task, seconds: float | None = None) -> None:
        """Takes a task off the work that is left. `seconds` is its time, if it was done."""
        resources = task.resources
        self.left[resources.label] -= resources.seconds
        if seconds is not None:
            self.guessed[resources.label] += resources.seconds
            self.taken[resources.label] += seconds

    def seconds(self, jobs: int, running: Iterable[tuple[Task, float, float]] = ()) -> float:
        """The time left. `running` has (task, seconds so far, share done) for each such task."""
        threads = dict.fromkeys(self.parallel, min(jobs, training_threads()))
        work = 0.0
        for label, left in self.left.items():
            work += left * self._pace(label) * threads.get(label, 1)
        longest = 0.0
        for task, elapsed, share in running:
            expected = task.resources.seconds * self._pace(task.resources.label)
            rest = max(expected - elapsed, 0)
            if share > 0.2:  # far enough to go by its own pace
                rest = elapsed * (1 - share) / share
            work += (rest - expected) * threads.get(task.resources.label, 1)
            longest = max(longest, rest)
        return max(work / jobs, longest)

    def _pace(self, label: str) -> float:
        # The added seconds keep a first task that loaded a model from setting the pace alone.
        return (self.taken[label] + 2) / (self.guessed[label] + 2)


class Progress:
    """The display of a run's progress. The scheduler reports to it within `showing`.

    Args:
        console: where it is shown.
        systems: by a task's key, the system that it works for.
        plain: whether to print lines even in a terminal, which a debugger needs for itself.
    """

    def __init__(
        self, console: Console, systems: Mapping[str, str] | None = None, plain: bool = False
    ) -> None:
        self.console, self.systems, self.plain = console, systems or {}, plain
        self.begun_stages: set[tuple[str, str]] = set()
        self.doing = ""

    @contextmanager
    def showing(self, tasks: Sequence[Task], jobs: int) -> Iterator[None]:
        self.jobs, self.forecast = jobs, Forecast(tasks)
        self.unfinished = {task.key: task for task in tasks}
        self.starts: dict[str, float] = {}
        self.begun = self.last_line = time.monotonic()
        self.total = len(tasks)
        self.bars = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}"),
            rich.progress.BarColumn(bar_width=24),
            rich.progress.MofNCompleteColumn(),
            rich.progress.TextColumn("{task.fields[note]}", markup=False),
            console=self.console,
            transient=True,
            disable=self.plain or not (tasks and self.console.is_terminal),
        )
        stages = Counter(task.stage for task in tasks)
        self.rows = {name: self.bars.add_task(name, total=n, note="") for name, n in stages.items()}
        self.overall = self.bars.add_task("[bold]all", total=self.total, note="")
        self.bars.start()
        try:
            yield
        finally:
            if not self.bars.disable:
                self.bars.stop()

    def started(self, task: Task) -> None:
        self.starts[task.key] = time.monotonic()
        system = self.systems.get(task.key, "")
        self.doing = ": ".join(filter(None, [system, task.resources.label or task.stage]))
        self.bars.update(self.rows[task.stage], note=self.doing[:44])
        if system and self.bars.disable and (system, task.stage) not in self.begun_stages:
            self.begun_stages.add((system, task.stage))
            self.console.print(self.doing)

    def ended(self, task: Task, seconds: float | None) -> None:
        """Counts a task as over. `seconds` is its time at work, without any wait in a queue."""
        del self.starts[task.key]
        self._close(task, seconds)

    def dropped(self, tasks: Iterable[Task]) -> None:
        """Counts as over those of these unwanted tasks that have not started."""
        for task in tasks:
            if task.key in self.unfinished and task.key not in self.starts:
                self._close(task, None)

    def refresh(self, shares: Mapping[str, float]) -> None:
        now = time.monotonic()
        running = [
            (self.unfinished[key], now - self.starts[key], done) for key, done in shares.items()
        ]
        spent = timedelta(seconds=round(now - self.begun))
        left = timedelta(seconds=round(self.forecast.seconds(self.jobs, running)))
        note = f"{spent} spent, about {left} left"
        self.bars.update(self.overall, note=note)
        if self.bars.disable and now - self.last_line > SECONDS_BETWEEN_LINES:
            self.last_line = now
            done = self.total - len(self.unfinished)
            self.console.print(f"{done} of {self.total} tasks, {note}; now {self.doing}")

    def _close(self, task: Task, seconds: float | None) -> None:
        del self.unfinished[task.key]
        self.forecast.remove(task, seconds)
        self.bars.advance(self.rows[task.stage])
        if all(self.unfinished[key].stage != task.stage for key in self.starts):
            self.bars.update(self.rows[task.stage], note="")
        self.bars.advance(self.overall)
