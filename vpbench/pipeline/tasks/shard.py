"""The base of tasks that put one shard of speech through one plugin."""

from dataclasses import dataclass
from typing import ClassVar

from vpbench.engine.task import Resources, Task
from vpbench.pipeline.tasks.resolved_plugin import ResolvedPlugin
from vpbench.pipeline.tasks.speech import Speech
from vpbench.plugins.cost_hint import CostHint, filled, seconds_and_bytes


@dataclass(frozen=True)
class ShardTask(Task):
    """A task that puts one shard of speech through one plugin."""

    resolved: ResolvedPlugin
    speech: Speech

    verb: ClassVar[str]
    #: The cost of a plugin that gives no hint.
    usual_cost: ClassVar[CostHint]

    @property
    def resources(self) -> Resources:
        hint = filled(self.resolved.factory.cost_hint, self.usual_cost)
        seconds, size = seconds_and_bytes(hint, self.speech.seconds, len(self.speech.positions))
        return self.resolved.resources(self.verb, seconds, size)
