"""The base of tasks that put one shard of speech through one plugin."""

from dataclasses import dataclass
from typing import ClassVar

from vpbench.engine.task import Resources, Task
from vpbench.pipeline.tasks.resolved_plugin import ResolvedPlugin
from vpbench.pipeline.tasks.speech import Speech


@dataclass(frozen=True)
class ShardTask(Task):
    """A task that puts one shard of speech through one plugin."""

    resolved: ResolvedPlugin
    speech: Speech

    verb: ClassVar[str]
    #: A first guess at the seconds of audio that it gets through in a second.
    speed: ClassVar[float]
    #: And at the bytes that it stores for each of those seconds.
    size: ClassVar[float] = 0

    @property
    def resources(self) -> Resources:
        seconds = self.speech.seconds
        return self.resolved.resources(self.verb, seconds / self.speed, seconds * self.size)
