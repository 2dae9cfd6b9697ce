"""Runs what is missing of a graph. A failure stops only what depends on it."""

import heapq
from collections import defaultdict
from collections.abc import Sequence

from vpbench.engine.executor import Executor
from vpbench.engine.graph import Graph
from vpbench.engine.progress import Progress
from vpbench.engine.task import Output
from vpbench.engine.worker import Failure

LONG = 60  # seconds


def execute(
    graph: Graph, goals: Sequence[Output], pool: Executor, progress: Progress
) -> dict[str, Failure]:
    """Returns, by key, the failure of each task that failed or needed one that did."""
    graph.store.mark_used(graph.upstream(goals))
    missing = graph.missing(goals)
    # Long tasks and their inputs go first, so that the other workers have work meanwhile.
    long = [
        graph.add(t) for t in map(graph.tasks.__getitem__, missing) if t.resources.seconds > LONG
    ]
    todo = graph.upstream([*long, *goals], lambda key: key not in missing)
    position = {key: i for i, key in enumerate(todo)}
    waiting = {key: {need for need in graph.needs(key) if need in position} for key in todo}
    users = defaultdict(list)
    for key, needs in waiting.items():
        for need in needs:
            users[need].append(key)
    # Taken in the graph's order, which keeps a worker on one model. A full GPU blocks no CPU task.
    ready: dict[bool, list[int]] = {False: [], True: []}
    failures: dict[str, Failure] = {}
    wanted, running = set(todo), set[str]()

    def release(key: str) -> None:
        if not waiting[key]:
            heapq.heappush(ready[graph.tasks[key].resources.gpu], position[key])

    def fail(key: str, failure: Failure) -> None:
        if key not in failures:
            failures[key] = failure
            for user in users[key]:
                fail(user, failure)

    for key in todo:
        release(key)
    with progress.showing([graph.tasks[key] for key in todo], pool.jobs):
        while running or any(ready.values()):
            for heap in (ready[True], ready[False]):
                while heap and pool.has_room((task := graph.tasks[todo[heap[0]]]).resources):
                    heapq.heappop(heap)
                    if task.key in wanted:
                        pool.start(task)
                        progress.started(task)
                        running.add(task.key)
            ended = pool.wait(0.25 if running else 0)
            if any(ended.values()):
                graph.store.check_room()  # a full disk is no system's fault
            for key, failure in ended.items():
                running.remove(key)
                receipt = graph.store.receipt(key)
                progress.ended(graph.tasks[key], receipt.seconds if receipt else None)
                if failure:
                    label = graph.tasks[key].resources.label
                    fail(key, Failure(f"{label}: {failure.message}", failure.problems))
                    # Its sibling shards are of no use now, and might each hang as it did.
                    alive = set(graph.upstream(goals, lambda k: k in failures or k not in position))
                    progress.dropped(graph.tasks[k] for k in wanted - alive)
                    wanted = alive
                    for withdrawn in pool.withdraw(wanted):
                        running.remove(withdrawn)
                        progress.ended(graph.tasks[withdrawn], None)
                else:
                    for user in users[key]:
                        waiting[user].remove(key)
                        release(user)
            progress.refresh(pool.shares())
    return failures
