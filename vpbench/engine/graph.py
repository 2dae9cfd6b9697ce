"""The tasks of a run, each once, and which of them are still to do."""

from collections.abc import Callable, Iterable

from vpbench.engine.store import Store
from vpbench.engine.task import Output, Task, outputs_in


class Graph:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.tasks: dict[str, Task] = {}
        self._outputs: dict[str, Output] = {}

    def add(self, task: Task) -> Output:
        if task.key not in self.tasks:
            self.tasks[task.key] = task
            self._outputs[task.key] = Output(task.key, self.store.folder(task.key))
        return self._outputs[task.key]

    def needs(self, key: str) -> list[str]:
        return [output.key for output in outputs_in(self.tasks[key])]

    def upstream(
        self, goals: Iterable[Output], stop: Callable[[str], bool] = lambda key: False
    ) -> list[str]:
        """The goals and all that they need, inputs first, looking no further where `stop`."""
        seen, order = set(), []

        def visit(key: str) -> None:
            if key not in seen:
                seen.add(key)
                if not stop(key):
                    for need in self.needs(key):
                        visit(need)
                    order.append(key)

        for goal in goals:
            visit(goal.key)
        return order

    def missing(self, goals: Iterable[Output]) -> list[str]:
        """The inputs of a stored output are not needed again, and may be gone."""
        return self.upstream(goals, stop=self.store.has)
