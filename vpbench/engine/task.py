"""The task, which is the unit of work and of caching, and what it needs and produces."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from vpbench.keys import Keyed, compared

SCALARS = {str, int, float, bool, type(None)}


@dataclass(frozen=True)
class Output:
    """The folder that a task fills. Holding one in a field makes a task wait for that task."""

    key: str
    folder: Path = field(compare=False)


@dataclass(frozen=True)
class Resources:
    """What an executor must know of a task. None of it is part of the key.

    Attributes:
        label: names the work in messages. Tasks with the same label run at the same pace.
        seconds: a first guess at its time, until tasks with the same label have been timed.
        gpu: whether it runs on a GPU.
        parallel: whether it gets several threads.
        isolation: tasks share a process only if this is equal.
        size: a first guess at the bytes that it stores.
        ranks: the processes that it starts, each with a GPU of its own if it uses any.
    """

    label: str = ""
    seconds: float = 0.1
    gpu: bool = False
    parallel: bool = False
    isolation: str = ""
    size: float = 0
    ranks: int = 1


def _tell_no_one(*message: object) -> None:
    """The default `Job.tell`. It is no lambda, since a Job may be pickled."""


@dataclass
class Job:
    """What a running task works with.

    Attributes:
        folder: the empty folder for its output.
        scratch: a folder for checkpoints, which survives if the task is killed.
        device: "cpu" or "cuda".
        threads: how many it may use.
        tell: sends a message to the pool that watches it.
        doing: the name of its present `step`.
    """

    folder: Path
    scratch: Path
    device: str = "cpu"
    threads: int = 1
    tell: Callable[..., None] = _tell_no_one
    doing: str = ""

    @contextmanager
    def step(self, doing: str, limit: float | None) -> Iterator[None]:
        """Names what is going on, should it fail, crash, or take more than `limit` seconds."""
        self.doing = doing
        self.tell("step", doing, limit)
        yield
        self.doing = ""
        self.tell("step", "", None)

    def progress(self, share: float) -> None:
        self.tell("progress", share)


class Task(Keyed):
    """The base of every kind of task: work that fills a folder, which is then cached.

    A subclass is a frozen dataclass whose fields are all that its output depends on. `stage` names
    the kind in progress bars and in `vpbench cache info`.
    """

    stage: ClassVar[str]
    #: Raise it whenever a change to the core changes what this kind of task stores.
    version: ClassVar[int]

    @property
    def resources(self) -> Resources:
        return Resources()

    def run(self, job: Job) -> None:
        raise NotImplementedError


def stages(kind: type[Task] = Task) -> set[str]:
    """The stages of all the kinds of task that have been imported."""
    found = {kind.stage} if hasattr(kind, "stage") else set()
    for subclass in kind.__subclasses__():
        found |= stages(subclass)
    return found


def needs_of(value: object) -> Collection[str]:
    """The key of every Output that `value` holds, at any depth, each once."""
    if isinstance(value, Keyed):
        attributes = vars(value)  # remembered there, as `cached_property` does when it is frozen
        if "_needs" not in attributes:
            attributes["_needs"] = () if value.is_plain else _needs_among(compared(value))
        needs: Collection[str] = attributes["_needs"]
        return needs
    if isinstance(value, Output):
        return (value.key,)
    if isinstance(value, dict):
        return _needs_among(value.values())
    if isinstance(value, list | tuple):
        return _needs_among(value)
    if dataclasses.is_dataclass(value):
        return _needs_among(compared(value))
    return ()


def _needs_among(parts: Iterable[object]) -> Collection[str]:
    found: list[str] = []
    for part in parts:
        if type(part) not in SCALARS:
            found += needs_of(part)
    return tuple(dict.fromkeys(found))
