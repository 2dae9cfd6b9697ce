"""Submits, lists and cancels jobs. It needs no accounting, which many clusters lack.

An array has a random name, and a folder of that name in the cache that lists each job's tasks. The
folder is there before the jobs are, so a run finds all that a killed one submitted.
"""

import os
import shlex
import subprocess
import sys
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import submitit
from submitit.core.utils import FailedJobError

from vpbench.engine.pool import python_path
from vpbench.engine.slurm.job import Bundle, work_through
from vpbench.engine.slurm.site import Site
from vpbench.engine.store import Store
from vpbench.engine.task import Task
from vpbench.files import read_json, write_json

TASKS = "tasks.json"
#: The states of a job that ended before it could write its report.
KILLED = "BOOT_FAIL,CANCELLED,DEADLINE,FAILED,NODE_FAIL,OUT_OF_MEMORY,PREEMPTED,TIMEOUT"


class RefusedError(Exception):
    """sbatch did not take a job array. The message is its own."""


@dataclass(frozen=True)
class Slot:
    """One job of an array: the array's folder in the cache, and the job's index in it."""

    folder: Path
    index: int

    @property
    def report(self) -> Path:
        return self.folder / f"{self.index}.json"

    def task_keys(self) -> list[str]:
        return list(read_json(self.folder / TASKS)[self.index])


class Queue:
    """The user's Slurm jobs that work on one cache."""

    def __init__(self, store: Store, site: Site, log: Path) -> None:
        self.store, self.site, self.log = store, site, log

    def new_slots(self, bundles: Sequence[Sequence[Task]]) -> list[Slot]:
        folder = self.store.jobs / f"vpbench-{uuid.uuid4().hex[:12]}"
        write_json(folder / TASKS, [[task.key for task in tasks] for tasks in bundles])
        return [Slot(folder, index) for index in range(len(bundles))]

    def submit(self, slots: Sequence[Slot], bundles: Sequence[Sequence[Task]]) -> None:
        site, folder = self.site, slots[0].folder
        executor = submitit.SlurmExecutor(folder, python=shlex.join([sys.executable, "-P"]))
        executor.update_parameters(
            job_name=folder.name,
            time=None,
            wckey=None,
            use_srun=False,
            stderr_to_stdout=True,
            array_parallelism=len(bundles),
            setup=[*site.setup, f"export PYTHONPATH={shlex.quote(python_path())}"],
            additional_parameters=site.options(bundles[0][0].resources),
        )
        work = [
            Bundle(tasks, slot.report, self.store, self.log, site.training_cores)
            for slot, tasks in zip(slots, bundles, strict=True)
        ]
        try:
            executor.map_array(work_through, work)
        except FailedJobError as error:
            raise RefusedError(str(error)) from None

    def alive(self) -> set[Slot]:
        """The jobs that wait or run. Raises ConnectionError if Slurm does not answer."""
        return self._listed()

    def killed(self) -> set[Slot]:
        """The jobs that ended badly in the last minutes, for as long as Slurm remembers them."""
        return self._listed(f"--states={KILLED}")

    def _listed(self, *flags: str) -> set[Slot]:
        command = ["squeue", "--noheader", "--array", "--all", f"--user={os.getuid()}", *flags]
        # Variables such as SQUEUE_STATES would hide jobs.
        environment = {n: value for n, value in os.environ.items() if not n.startswith("SQUEUE_")}
        done = subprocess.run(
            [*command, "--format=%K %j"], capture_output=True, errors="replace", env=environment
        )
        if done.returncode:
            raise ConnectionError(f"Slurm does not answer: {done.stderr.strip()}")
        slots = set()
        for line in done.stdout.splitlines():
            index, name = line.split(" ", 1)
            if name.startswith("vpbench-") and (self.store.jobs / name / TASKS).exists():
                # An array of one is submitted as a plain job, which has no index.
                slots.add(Slot(self.store.jobs / name, int(index) if index.isdigit() else 0))
        return slots

    def cancel(self, slots: Iterable[Slot]) -> None:
        for name in {slot.folder.name for slot in slots}:
            subprocess.run(["scancel", f"--user={os.getuid()}", f"--name={name}"])
