"""A task is a frozen dataclass: its fields are all that its output depends on."""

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

    label:     names the work in messages; tasks with the same label run at the same pace.
    seconds:   a first guess at its time, until tasks with the same label have been timed.
    isolation: tasks share a process only if this is equal.
    size:      a first guess at the bytes that it stores.
    ranks:     the processes that it starts, each with a GPU of its own if it uses any.
    """

    label: str = ""
    seconds: float = 0.1
    gpu: bool = False
    parallel: bool = False
    isolation: str = ""
    size: float = 0
    ranks: int = 1


def _tell_no_one(*message: object) -> None:
    """No lambda, since a Job may be pickled."""


@dataclass
class Job:
    """What a running task works with. `scratch` survives a kill, and `folder` does not."""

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
    stage: ClassVar[str]
    #: Raise it whenever a change to the core changes what this kind of task stores.
    version: ClassVar[int]

    @property
    def resources(self) -> Resources:
        return Resources()

    def run(self, job: Job) -> None:
        raise NotImplementedError


def stages(kind: type[Task] = Task) -> set[str]:
    """Of all the kinds of task that have been defined."""
    return {getattr(kind, "stage", "")}.union(*map(stages, kind.__subclasses__())) - {""}


def needs_of(value: object) -> Collection[str]:
    """The key of every Output that `value` holds, at any depth, each once."""
    if isinstance(value, Keyed):
        if "_needs" not in (known := vars(value)):
            known["_needs"] = () if value.is_plain else _needs_among(compared(value))
        needs: Collection[str] = known["_needs"]
        return needs
    if isinstance(value, Output):
        return (value.key,)
    if isinstance(value, dict | list | tuple):
        return _needs_among(value.values() if isinstance(value, dict) else value)
    return _needs_among(compared(value)) if dataclasses.is_dataclass(value) else ()


def _needs_among(parts: Iterable[object]) -> Collection[str]:
    found = [key for part in parts if type(part) not in SCALARS for key in needs_of(part)]
    return tuple(dict.fromkeys(found))
