"""What the scheduler asks of the place where tasks run."""

from collections.abc import Container
from typing import Protocol

from vpbench.engine.task import Resources, Task
from vpbench.engine.worker import Failure


class Executor(Protocol):
    """Where tasks run: the processes of this machine, or the jobs of a cluster."""

    #: How many tasks it works on at once, at most.
    jobs: int

    def has_room(self, resources: Resources) -> bool:
        """Whether a task with these needs can be started now."""

    def start(self, task: Task) -> None:
        """Starts or queues a task, and returns at once."""

    def wait(self, seconds: float) -> dict[str, Failure | None]:
        """Waits, and returns each task that has ended, by key: its failure, or None."""

    def shares(self) -> dict[str, float]:
        """The share of each running task that is done, from 0 to 1, by key."""

    def withdraw(self, wanted: Container[str]) -> list[str]:
        """Gives up the tasks that are not wanted and have not begun, and returns their keys."""

    def stop(self) -> None:
        """Ends all that it started."""
