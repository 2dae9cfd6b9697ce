"""The machine's side of a command: cache, device, executors and the progress display."""

import logging
import math
import os
import shutil
from collections.abc import Mapping, Sequence, Set
from contextlib import ExitStack
from pathlib import Path

from rich.console import Console

from vpbench.engine.cost_estimate import estimate_cost
from vpbench.engine.device import choose_device, device_kind, gpus_of
from vpbench.engine.executor import Executor
from vpbench.engine.graph import Graph
from vpbench.engine.in_process import InProcess
from vpbench.engine.pool import LocalPool, cores
from vpbench.engine.progress import Progress
from vpbench.engine.scheduler import execute
from vpbench.engine.slurm.site import MOST_JOBS, Site
from vpbench.engine.store import Store
from vpbench.engine.task import Output, Task
from vpbench.engine.worker import Failure
from vpbench.files import check_writable, size_text
from vpbench.pipeline.resolve.site_file import read_site
from vpbench.pipeline.tasks.resolved_plugin import forget_plugins
from vpbench.plugins.changes import read_notes
from vpbench.problems import Problems, input_error, join_names, suggestion

MOST_DEFAULT_JOBS = 16  # each may hold a gigabyte of models
MOST_RANKS = 16
EXECUTORS = ("local", "slurm")
CHANGED = (
    "warning: %s changed during the run. If a plugin reads it, these results mix its old and new "
    "content: run again"
)

logger = logging.getLogger("vpbench")


class Machine:
    """Where a command's tasks run and are stored. Checks always run on the local machine.

    Use it in a `with` block, which ends the workers.
    """

    def __init__(
        self,
        cache: str | Path | None,
        device: str,
        jobs: int | None,
        quiet: bool,
        problems: Problems,
        executor: str = "local",
        site: str | Path | None = None,
        ranks: int = 1,
        debug: bool = False,
    ) -> None:
        store = Store.at(cache)
        self.cache, self.graph = store.root, Graph(store)
        check_writable(self.cache, "--cache")
        self.device, self.ranks = "cpu", 1
        self.site: Site | None = None
        with problems.collect():
            self.site = _site(executor, site, store)
            self.device = _on_cluster(device, self.site) if self.site else choose_device(device)
            self.ranks = self._checked(ranks)
        if jobs is not None and jobs < 1:
            problems.add(f"--jobs {jobs}: at least one is needed")
        if jobs is not None and jobs > MOST_JOBS:
            problems.add(f"--jobs {jobs}: there may be up to {MOST_JOBS:,}")
        here = min(cores(), MOST_DEFAULT_JOBS)
        self.jobs = max(1, jobs or (self.site.jobs if self.site else here))
        self.console = Console(stderr=True, quiet=quiet, highlight=False, markup=False, emoji=False)
        local = (min(here, self.jobs), "cpu") if self.site else (self.jobs, self.device)
        self.pool = LocalPool(store, *local, Path(os.devnull))
        self.local: Executor = self.pool
        self.debug = debug
        if debug:
            if executor != "local" or ranks > 1:
                raise input_error("--debug runs in one process, so without --executor or --ranks")
            self.local, self.jobs = InProcess(store, self.device, forget_plugins), 1
        self.held = ExitStack()

    def __enter__(self) -> "Machine":
        self.held.enter_context(self.graph.store.in_use())
        self.held.callback(self.local.stop)
        return self

    def __exit__(self, *exception: object) -> None:
        self.held.close()

    def execute(
        self,
        goals: Sequence[Output],
        log: Path = Path(os.devnull),
        missing: Set[str] | None = None,
        systems: Mapping[str, str] | None = None,
    ) -> dict[str, Failure]:
        """Makes the goals, and returns the failures by key.

        `log` gets what plugins print. `missing` is what `announce` returned, if it was called.
        `systems` has the system of each task, by its key, for the progress display.
        """
        if missing is not None and not missing:  # spares a second look at every stored file
            self.graph.store.mark_used(self.graph.upstream(goals))
            return {}
        self.pool.log = log
        executor = self.local
        if self.site:
            from vpbench.engine.slurm.pool import SlurmPool

            executor = SlurmPool(self.graph.store, self.jobs, self.site, log)
            self.held.callback(executor.stop)
        before = read_notes(self.graph.store.changes)
        failures = execute(self.graph, goals, executor, Progress(self.console, systems, self.debug))
        new_notes = set(read_notes(self.graph.store.changes).values()) - set(before.values())
        if new_notes:
            logger.warning(CHANGED, join_names(sorted({file for file, _ in new_notes}), 3))
        return failures

    def run(self, tasks: Sequence[Task]) -> list[Output | Failure]:
        """Runs a few tasks on the local machine, and returns how each ended."""
        outputs = [self.graph.add(task) for task in tasks]
        failures = execute(
            self.graph, outputs, self.local, Progress(self.console, plain=self.debug)
        )
        return [failures.get(output.key, output) for output in outputs]

    def announce(self, what: str, goals: Sequence[Output]) -> Set[str]:
        """Tells of the tasks that are still to do, and returns their keys."""
        todo = self.graph.missing(goals)
        if not todo:
            self.console.print(f"{what} on {self.device}: all is cached.")
            return todo
        needs = estimate_cost(self.graph, goals, todo, self.jobs)
        free = shutil.disk_usage(self.cache).free
        warning = " That may not be enough." if needs.size > free else ""
        minutes = math.ceil(needs.seconds / 60)
        time = f"{minutes} min" if minutes < 180 else f"{minutes / 60:,.0f} h"
        self.console.print(
            f"{what} on {self.device}: {len(todo):,} tasks to do, {self.jobs} at a time."
        )
        self.console.print(
            f"A rough estimate: {time}, and {size_text(needs.size)} of disk for the cache, "
            f"which has {size_text(free)} free.{warning}"
        )
        return todo

    def _checked(self, ranks: int) -> int:
        if not 1 <= ranks <= MOST_RANKS:
            raise input_error(f"--ranks {ranks}: there may be 1 to {MOST_RANKS}")
        gpus = 0 if self.site else len(gpus_of(self.device))
        if 0 < gpus < ranks:
            raise input_error(f"--ranks {ranks}: each needs a GPU, and --device gives {gpus}")
        return ranks


def _site(executor: str, file: str | Path | None, store: Store) -> Site | None:
    if executor not in EXECUTORS:
        raise input_error(f"there is no executor {executor!r}.{suggestion(executor, EXECUTORS)}")
    if executor == "local":
        if file:
            raise input_error("--site has a cluster's settings; add --executor slurm")
        return None
    from vpbench.engine.slurm.pool import check_cluster

    site = read_site(file)
    check_cluster(store)
    return site


def _on_cluster(asked: str, site: Site) -> str:
    """The login node's own GPUs, if it has any, say nothing."""
    if asked == "auto":
        return "cpu" if site.gpu is None else "cuda"
    if device_kind(asked) != asked:
        raise input_error(f"--device {asked}: Slurm chooses the GPU; write --device cuda")
    return asked
