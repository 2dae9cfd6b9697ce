"""The machine's side of a command: cache, device, workers and the progress display."""

import os
from collections.abc import Sequence
from pathlib import Path

from platformdirs import user_cache_path
from rich.console import Console

from vpbench.engine.device import choose_device
from vpbench.engine.graph import Graph
from vpbench.engine.pool import LocalPool, cores
from vpbench.engine.progress import Progress
from vpbench.engine.scheduler import execute
from vpbench.engine.store import Store
from vpbench.engine.task import Output, Task
from vpbench.engine.worker import Failure
from vpbench.files import check_writable
from vpbench.problems import Problems

MOST_DEFAULT_JOBS = 16  # each may hold a gigabyte of models


class Machine:
    """Use it in a `with` block, which ends the workers."""

    def __init__(
        self,
        cache: str | Path | None,
        device: str,
        jobs: int | None,
        quiet: bool,
        problems: Problems,
    ) -> None:
        self.cache = Path(cache or os.environ.get("VPBENCH_CACHE") or user_cache_path("vpbench"))
        self.cache = self.cache.expanduser().absolute()
        check_writable(self.cache, "--cache")
        self.device = "cpu"
        with problems.collect():
            self.device = choose_device(device)
        if jobs is not None and jobs < 1:
            problems.add(f"--jobs {jobs}: at least one is needed")
        self.jobs = max(1, jobs or min(cores(), MOST_DEFAULT_JOBS))
        self.console = Console(stderr=True, quiet=quiet, highlight=False, markup=False, emoji=False)
        self.graph = Graph(Store(self.cache))
        self.pool = LocalPool(self.graph.store, self.jobs, self.device, Path(os.devnull))

    def __enter__(self) -> "Machine":
        return self

    def __exit__(self, *exception: object) -> None:
        self.pool.stop()

    def execute(self, goals: Sequence[Output]) -> dict[str, Failure]:
        return execute(self.graph, goals, self.pool, Progress(self.console))

    def run(self, tasks: Sequence[Task]) -> list[Output | Failure]:
        outputs = [self.graph.add(task) for task in tasks]
        failures = self.execute(outputs)
        return [failures.get(output.key, output) for output in outputs]
