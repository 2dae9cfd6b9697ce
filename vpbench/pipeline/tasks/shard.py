"""The base of tasks that put one shard of speech through one plugin."""

from dataclasses import dataclass
from typing import ClassVar

from vpbench.engine.task import Demands, Task
from vpbench.pipeline.spec import Spec
from vpbench.pipeline.speech import Speech


@dataclass(frozen=True)
class ShardTask(Task):
    spec: Spec
    speech: Speech

    verb: ClassVar[str]
    #: A first guess at the seconds of audio that it gets through in a second.
    speed: ClassVar[float]
    #: And at the bytes that it stores for each of those seconds.
    size: ClassVar[float] = 0

    @property
    def demands(self) -> Demands:
        seconds = self.speech.seconds
        return self.spec.demands(self.verb, seconds / self.speed, seconds * self.size)
