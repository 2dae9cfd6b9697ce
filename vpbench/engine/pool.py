"""Local worker processes. One that crashes or hangs is replaced, and fails its own task only."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import wait
from pathlib import Path

from vpbench.engine.store import Store
from vpbench.engine.task import Demands, Task
from vpbench.engine.worker import Failure, Order

MOST_THREADS = 8
SERVE = (
    "import sys; from multiprocessing.connection import Connection;"
    "from vpbench.engine.worker import serve; serve(Connection(int(sys.argv[1])))"
)
# Results must not depend on --jobs or on the caller's environment.
ENVIRONMENT = {
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")},
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
    # Or glibc hands each freed tensor back to the kernel, and page faults take much of the time.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(512 << 20),
}


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class Worker:
    """A fresh interpreter: multiprocessing would run the caller's script again in each one."""

    def __init__(self, isolation: str) -> None:
        self.isolation = isolation
        self.connection, theirs = Pipe()
        path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-c", SERVE, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                env={**os.environ, **ENVIRONMENT, "PYTHONPATH": path},
                start_new_session=True,
            )
        self.order: Order | None = None
        self.doing, self.share = "", 0.0
        self.limit: float | None = None
        self.since = 0.0

    def start(self, order: Order) -> None:
        self.order, self.doing, self.share, self.limit = order, "", 0.0, None
        with suppress(OSError):  # if it has died, `poll` finds out
            self.connection.send(order)

    def poll(self) -> tuple[bool, Failure | None]:
        """Whether its task has ended, and how."""
        try:
            while self.connection.poll():
                match self.connection.recv():
                    case ("done", failure):
                        return True, failure
                    case ("step", doing, limit):
                        self.doing, self.limit, self.since = doing, limit, time.monotonic()
                    case ("progress", share):
                        self.share = share
        except (EOFError, OSError):
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(1)
        if (status := self.process.poll()) is not None:
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            reason = f"its process died ({cause})"
        elif self.limit and time.monotonic() - self.since > self.limit:
            reason = f"no answer in {self.limit:.0f} s; if it is only slow, raise its `timeout`"
        else:
            return False, None
        self.stop()
        return True, Failure(f"{self.doing}: {reason}" if self.doing else reason)

    def stop(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.connection.close()


class LocalPool:
    """The executor for one machine: `has_room`, `start`, `wait` and `shares` are all it needs."""

    def __init__(self, store: Store, jobs: int, device: str, log: Path) -> None:
        self.store, self.jobs, self.device, self.log = store, jobs, device, log
        self.workers: list[Worker] = []

    def stop(self) -> None:
        for worker in self.workers:
            worker.stop()

    def has_room(self, demands: Demands) -> bool:
        running = [worker.order for worker in self.workers if worker.order]
        if demands.gpu and any(order.task.demands.gpu for order in running):
            return False
        busy = sum(order.threads for order in running)
        return not running or busy + self._threads(demands) <= self.jobs

    def start(self, task: Task) -> None:
        demands = task.demands
        # One process holds the GPU, since each that touches it keeps some of its memory.
        isolation = f"{demands.gpu} {demands.isolation}"
        idle = [worker for worker in self.workers if not worker.order]
        worker = next((worker for worker in idle if worker.isolation == isolation), None)
        if worker is None:
            if idle and len(self.workers) >= self.jobs + 2:
                idle[0].stop()
                self.workers.remove(idle[0])
            worker = Worker(isolation)
            self.workers.append(worker)
        device = self.device if demands.gpu else "cpu"
        worker.start(Order(task, self.store, self.log, device, self._threads(demands)))

    def wait(self, seconds: float) -> dict[str, Failure | None]:
        """The tasks that ended within that time, by key."""
        wait([worker.connection for worker in self.workers if worker.order], seconds)
        ended = {}
        for worker in self.workers:
            if worker.order:
                over, failure = worker.poll()
                if over:
                    ended[worker.order.task.key] = failure
                    worker.order = None
        self.workers = [worker for worker in self.workers if not worker.connection.closed]
        return ended

    def shares(self) -> dict[str, float]:
        """How far each running task says that it is."""
        return {worker.order.task.key: worker.share for worker in self.workers if worker.order}

    @staticmethod
    def _threads(demands: Demands) -> int:
        return min(cores(), MOST_THREADS) if demands.parallel else 1
