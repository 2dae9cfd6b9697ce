"""What the scheduler asks of the place where tasks run."""

from collections.abc import Container
from typing import Protocol

from vpbench.engine.task import Resources, Task
from vpbench.engine.worker import Failure


class Executor(Protocol):
    #: How many tasks it works on at once, at most.
    jobs: int

    def has_room(self, resources: Resources) -> bool: ...

    def start(self, task: Task) -> None: ...

    def wait(self, seconds: float) -> dict[str, Failure | None]:
        """The tasks that ended within that time, by key."""

    def shares(self) -> dict[str, float]:
        """How far each running task says that it is."""

    def withdraw(self, wanted: Container[str]) -> list[str]:
        """Gives up the tasks that are not wanted and have not begun, and returns their keys."""

    def stop(self) -> None:
        """Ends all that it started."""
