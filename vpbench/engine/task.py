"""A task is a frozen dataclass: its fields are all that its output depends on."""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from vpbench.keys import Keyed


@dataclass(frozen=True)
class Output:
    """The folder that a task fills. Holding one in a field makes a task wait for that task."""

    key: str
    folder: Path = field(compare=False)


@dataclass(frozen=True)
class Demands:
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


@dataclass
class Job:
    """What a running task works with. `scratch` survives a kill, and `folder` does not."""

    folder: Path
    scratch: Path
    device: str = "cpu"
    threads: int = 1
    tell: Callable[..., None] = lambda *message: None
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
    def demands(self) -> Demands:
        return Demands()

    def run(self, job: Job) -> None:
        raise NotImplementedError


def stages(kind: type[Task] = Task) -> set[str]:
    """Of all the kinds of task that have been defined."""
    return {getattr(kind, "stage", "")}.union(*map(stages, kind.__subclasses__())) - {""}


def outputs_in(value: object) -> list[Output]:
    """Every Output that `value` holds, at any depth."""
    if value is None or type(value) in (str, int, float, bool):
        return []
    if isinstance(value, Output):
        return [value]
    if isinstance(value, Keyed) and "_outputs" in vars(value):
        return list(vars(value)["_outputs"])
    if dataclasses.is_dataclass(value):
        parts = [getattr(value, f.name) for f in dataclasses.fields(value) if f.compare]
    elif isinstance(value, dict | list | tuple):
        parts = list(value.values() if isinstance(value, dict) else value)
    else:
        return []
    found = list(dict.fromkeys(output for part in parts for output in outputs_in(part)))
    if isinstance(value, Keyed):
        vars(value)["_outputs"] = found
    return found
