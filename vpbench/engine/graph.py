"""The tasks of a run, each once, and which of them are still to do."""

from collections.abc import Callable, Collection, Iterable, Set

from vpbench.engine.store import Store
from vpbench.engine.task import Output, Task, needs_of


class Graph:
    """Tasks by key. A task depends on those whose outputs it holds in its fields."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.tasks: dict[str, Task] = {}
        self._outputs: dict[str, Output] = {}

    def add(self, task: Task) -> Output:
        """Returns the task's output, for other tasks to hold. An equal task is kept once."""
        if task.key not in self.tasks:
            self.tasks[task.key] = task
            self._outputs[task.key] = Output(task.key, self.store.folder(task.key))
        return self._outputs[task.key]

    def needs(self, key: str) -> Collection[str]:
        return needs_of(self.tasks[key])

    def upstream(
        self, goals: Iterable[Output], stop: Callable[[str], bool] = lambda key: False
    ) -> list[str]:
        """The keys of the goals and all that they need, inputs first.

        A task for whose key `stop` is true is left out, and its inputs are not looked at.
        """
        seen, order = set(), []

        def visit(keys: Iterable[str]) -> None:
            for key in keys:
                if key not in seen:
                    seen.add(key)
                    if not stop(key):
                        visit(self.needs(key))
                        order.append(key)

        visit(goal.key for goal in goals)
        return order

    def missing(self, goals: Iterable[Output]) -> Set[str]:
        """The keys of the tasks to run, inputs first. A stored output needs no inputs."""
        return dict.fromkeys(self.upstream(goals, stop=self.store.has)).keys()
