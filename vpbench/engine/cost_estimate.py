"""The time and disk that a graph still needs: its tasks' guesses, scaled by those that are done."""

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass

from vpbench.engine.graph import Graph
from vpbench.engine.progress import Forecast
from vpbench.engine.task import Output

SMALLEST_OUTPUT = 16_000  # bytes: a folder, a receipt and a file


@dataclass(frozen=True)
class CostEstimate:
    """The wall-clock `seconds` and the bytes of cache (`size`) that a run still needs."""

    seconds: float
    size: float


def estimate_cost(
    graph: Graph, goals: Sequence[Output], missing: Set[str], jobs: int
) -> CostEstimate:
    """Finished tasks correct the guesses of the missing tasks that have the same label."""
    todo = [graph.tasks[key] for key in missing]
    labels = {task.resources.label for task in todo}
    finished = []
    for key in graph.upstream(goals):
        task = graph.tasks[key]
        if key in missing or task.resources.label not in labels:
            continue
        if receipt := graph.store.receipt(key):
            finished.append((task, receipt))
    forecast = Forecast(todo + [task for task, _ in finished])
    guessed, written = defaultdict[str, float](float), defaultdict[str, float](float)
    for task, receipt in finished:
        forecast.remove(task, receipt.seconds)
        guessed[task.resources.label] += task.resources.size
        written[task.resources.label] += receipt.size
    scale = {label: written[label] / guess for label, guess in guessed.items() if guess}
    sizes = (task.resources.size * scale.get(task.resources.label, 1) for task in todo)
    return CostEstimate(forecast.seconds(jobs), sum(size + SMALLEST_OUTPUT for size in sizes))
