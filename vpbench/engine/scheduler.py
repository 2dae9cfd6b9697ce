"""Runs what is missing of a graph. A failure stops only what depends on it."""

import heapq
from collections import defaultdict
from collections.abc import Sequence

from vpbench.engine.executor import Executor
from vpbench.engine.graph import Graph
from vpbench.engine.progress import Progress
from vpbench.engine.task import Output
from vpbench.engine.worker import Failure

LONG_SECONDS = 60
POLL_SECONDS = 0.25


def execute(
    graph: Graph, goals: Sequence[Output], pool: Executor, progress: Progress
) -> dict[str, Failure]:
    """Returns, by key, the failure of each task that failed or needed one that did."""
    graph.store.mark_used(graph.upstream(goals))
    return Scheduler(graph, goals, pool, progress).run()


def _in_order(graph: Graph, goals: Sequence[Output]) -> list[str]:
    """The missing tasks. Long ones and their inputs go first, so that no worker idles later."""
    missing = graph.missing(goals)
    tasks = [graph.tasks[key] for key in missing]
    long = [graph.add(task) for task in tasks if task.resources.seconds > LONG_SECONDS]
    return graph.upstream([*long, *goals], stop=lambda key: key not in missing)


class Scheduler:
    """The state of one `execute`. Tasks are known by their keys.

    Attributes:
        todo: the tasks to run, in the order of preference.
        position: each one's index in `todo`.
        waits_for: each one's inputs that are not there yet.
        dependants: the tasks that need each one's output.
        ready_on_gpu: a heap of the positions of the GPU tasks that wait for nothing. Taking them
            in order keeps a worker on one model.
        ready_on_cpu: the same for the other tasks, so that a full GPU does not block them.
        wanted: the tasks that still lead to a goal that has not failed.
    """

    def __init__(
        self, graph: Graph, goals: Sequence[Output], pool: Executor, progress: Progress
    ) -> None:
        self.graph, self.goals = graph, goals
        self.pool, self.progress = pool, progress
        self.todo = _in_order(graph, goals)
        self.position = {key: i for i, key in enumerate(self.todo)}
        self.waits_for: dict[str, set[str]] = {}
        self.dependants: defaultdict[str, list[str]] = defaultdict(list)
        self.ready_on_gpu: list[int] = []
        self.ready_on_cpu: list[int] = []
        self.wanted = set(self.todo)
        self.running: set[str] = set()
        self.failures: dict[str, Failure] = {}
        for key in self.todo:
            self.waits_for[key] = {need for need in graph.needs(key) if need in self.position}
            for need in self.waits_for[key]:
                self.dependants[need].append(key)
            self._queue_if_ready(key)

    def run(self) -> dict[str, Failure]:
        with self.progress.showing([self.graph.tasks[key] for key in self.todo], self.pool.jobs):
            while self.running or self.ready_on_gpu or self.ready_on_cpu:
                self._start_what_fits(self.ready_on_gpu)
                self._start_what_fits(self.ready_on_cpu)
                ended = self.pool.wait(POLL_SECONDS if self.running else 0)
                if any(ended.values()):
                    self.graph.store.check_room()  # a full disk must not be blamed on a plugin
                for key, failure in ended.items():
                    self._end(key, failure)
                self.progress.refresh(self.pool.shares())
        return self.failures

    def _queue_if_ready(self, key: str) -> None:
        if not self.waits_for[key]:
            ready = self.ready_on_gpu if self.graph.tasks[key].resources.gpu else self.ready_on_cpu
            heapq.heappush(ready, self.position[key])

    def _start_what_fits(self, ready: list[int]) -> None:
        while ready:
            task = self.graph.tasks[self.todo[ready[0]]]
            if not self.pool.has_room(task.resources):
                return
            heapq.heappop(ready)
            if task.key in self.wanted:
                self.pool.start(task)
                self.progress.started(task)
                self.running.add(task.key)

    def _end(self, key: str, failure: Failure | None) -> None:
        task, receipt = self.graph.tasks[key], self.graph.store.receipt(key)
        self.running.remove(key)
        self.progress.ended(task, receipt.seconds if receipt else None)
        if failure:
            label = task.resources.label
            self._fail(key, Failure(f"{label}: {failure.message}", failure.problems, label))
            self._drop_unwanted()
            return
        for dependant in self.dependants[key]:
            self.waits_for[dependant].remove(key)
            self._queue_if_ready(dependant)

    def _fail(self, key: str, failure: Failure) -> None:
        if key not in self.failures:
            self.failures[key] = failure
            for dependant in self.dependants[key]:
                self._fail(dependant, failure)

    def _drop_unwanted(self) -> None:
        """The siblings of a failed task are of no use now, and might each hang as it did."""

        def is_settled(key: str) -> bool:
            return key in self.failures or key not in self.position

        still_wanted = set(self.graph.upstream(self.goals, stop=is_settled))
        self.progress.dropped(self.graph.tasks[key] for key in self.wanted - still_wanted)
        self.wanted = still_wanted
        for key in self.pool.withdraw(self.wanted):
            self.running.remove(key)
            self.progress.ended(self.graph.tasks[key], None)
