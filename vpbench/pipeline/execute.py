"""The fourth step of a run: does the tasks of a plan that the cache lacks."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from vpbench.engine.graph import Graph
from vpbench.engine.task import Output
from vpbench.engine.worker import Failure
from vpbench.pipeline.plan.system_plan import Plan
from vpbench.pipeline.resolve.machine import Machine


@dataclass(frozen=True)
class Execution:
    """A plan whose tasks have all ended.

    Attributes:
        graph: the tasks, and the store that has their outputs.
        failures: by key, for each task that failed or needed one that did.
        device: on which they ran.
        ranks: the processes that shared each training.
    """

    plan: Plan
    graph: Graph
    failures: Mapping[str, Failure]
    device: str
    ranks: int

    def succeeded(self, output: Output) -> bool:
        """Whether the output is there to be read."""
        return output.key not in self.failures


def execute_plan(plan: Plan, machine: Machine, log: Path) -> Execution:
    """Runs the tasks, and ends the workers. `log` gets what plugins print."""
    missing = machine.announce(f"Running {plan.setup.protocol.settings.name}", plan.goals)
    systems: dict[str, str] = {}  # what several share counts as the first one's
    for name, system in plan.systems.items():
        for key in machine.graph.upstream(system.goals, stop=lambda key: key not in missing):
            systems.setdefault(key, name)
    failures = machine.execute(plan.goals, log, missing, systems)
    machine.local.stop()
    return Execution(plan, machine.graph, failures, machine.device, machine.ranks)


def count_tasks(plan: Plan, machine: Machine) -> dict[str, dict[str, tuple[int, int]]]:
    """Runs nothing. Returns the tasks that are cached and those to do, by system and stage."""
    graph, counts = machine.graph, {}
    missing = machine.announce(plan.setup.protocol.settings.name, plan.goals)
    for name, system in plan.systems.items():
        every = Counter(graph.tasks[key].stage for key in graph.upstream(system.goals))
        left = graph.upstream(system.goals, stop=lambda key: key not in missing)
        todo = Counter(graph.tasks[key].stage for key in left)
        counts[name] = {stage: (n - todo[stage], todo[stage]) for stage, n in every.items()}
    return counts
