"""What runs in a job: a few tasks in turn, each watched as on the user's own machine."""

import signal
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from vpbench.engine.pool import LocalPool
from vpbench.engine.store import Store
from vpbench.engine.task import Task
from vpbench.files import write_json

SECONDS_FOR_A_SIGNAL = 2


@dataclass(frozen=True)
class Bundle:
    """The work of one Slurm job.

    Attributes:
        tasks: run in turn, up to the first failure.
        report: a JSON file with the error, or null, of each task that ended. A killed job has none.
        store: the cache.
        log: the file that gets what the tasks print.
        threads: how many a parallel task gets.
    """

    tasks: Sequence[Task]
    report: Path
    store: Store
    log: Path
    threads: int


def work_through(bundle: Bundle) -> None:
    for number in (signal.SIGTERM, signal.SIGUSR2):  # submitit would wait to be killed
        signal.signal(number, lambda *_: sys.exit(1))
    device = "cuda" if bundle.tasks[0].resources.gpu else "cpu"
    pool = LocalPool(bundle.store, 1, device, bundle.log, bundle.threads)
    report: dict[str, str | None] = {}
    try:
        with bundle.store.in_use():
            for task in bundle.tasks:
                pool.start(task)
                ended = pool.wait(1)
                while not ended:
                    ended = pool.wait(1)
                failure = ended[task.key]
                report[task.key] = failure.message if failure else None
                if failure:
                    # Slurm may have killed the worker first, and its task is not to blame.
                    time.sleep(SECONDS_FOR_A_SIGNAL)
                    break
    finally:
        pool.stop()
    write_json(bundle.report, report)
