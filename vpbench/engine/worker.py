"""Runs tasks, one at a time, in a process of a LocalPool."""

import os
import queue
import signal
import sys
import tempfile
import threading
import traceback
from bdb import BdbQuit
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from vpbench.engine import temporary
from vpbench.engine.store import Store
from vpbench.engine.task import Job, Task
from vpbench.plugins.changes import watching_files
from vpbench.plugins.mistakes import failing_line, hint_for
from vpbench.problems import InputError, Problem


@dataclass(frozen=True)
class Failure:
    """Why a task failed. `problems` is filled if it found bad input.

    `label` is that of the task in which it began. Its other shards tend to fail alike.
    """

    message: str
    problems: tuple[Problem, ...] = ()
    label: str = ""


@dataclass(frozen=True)
class TaskRequest:
    """All that a process needs to run a task, on any machine that sees the store and the audio."""

    task: Task
    store: Store
    log: Path
    device: str = "cpu"
    threads: int = 1

    def execute(self, tell: Callable[..., None]) -> Failure | None:
        """Runs the task unless its output is stored. `tell` sends messages to the pool."""
        job = Job(self.store.root, self.store.root, self.device, self.threads, tell)
        try:
            with self.log.open("ab") as log:  # whatever a plugin prints, also from C
                os.dup2(log.fileno(), 1)
                os.dup2(log.fileno(), 2)
            run_task(self.task, self.store, job)
        except InputError as error:
            return Failure(str(error), tuple(error.problems))
        except BdbQuit:
            return Failure("it stopped at a breakpoint(), which needs --debug")
        except BaseException as error:  # a plugin may even call sys.exit
            print(f"--- {self.task.resources.label} failed", file=sys.stderr)
            traceback.print_exc()
            parts = [job.doing, failing_line(error), type(error).__name__, str(error)]
            return Failure(": ".join(map(str, filter(None, parts)))[:1000] + hint_for(error))
        return None


def run_task(task: Task, store: Store, job: Job) -> None:
    """Runs a task and stores its output, unless that is there. `job` gets its folders here."""
    with store.lock(task.key):
        if store.has(task.key):
            return
        with store.write(task.key, task.stage) as folders, watching_files(store.changes):
            job.folder, job.scratch = folders
            task.run(job)


def serve(connection: Connection, folder: str) -> None:
    """The main loop of a worker process. `folder` is its own, for temporary files."""
    requests: queue.Queue[TaskRequest] = queue.Queue()
    tempfile.tempdir = folder  # with no falling back on another, once it is removed

    def listen() -> None:
        # The connection closes however the main process dies, and no orphan should work on.
        try:
            while True:
                requests.put(connection.recv())
        except (EOFError, OSError):
            pass
        except Exception:
            traceback.print_exc()
        temporary.remove(folder)
        os.killpg(0, signal.SIGKILL)

    def tell(*message: Any) -> None:
        with suppress(OSError):  # the main process is gone, and `listen` is clearing up
            connection.send(message)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        tell("done", requests.get().execute(tell))
