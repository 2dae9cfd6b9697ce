"""Local worker processes. One that crashes or hangs is replaced, and fails its own task only."""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Container, Sequence
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import wait
from pathlib import Path

from vpbench.engine import temporary
from vpbench.engine.device import gpus_of
from vpbench.engine.store import Store
from vpbench.engine.task import Resources, Task
from vpbench.engine.worker import Failure, TaskRequest

MOST_THREADS = 8
SPARE_WORKERS = 2  # idle ones that stay, with their models loaded, beyond --jobs
#: What torch and the CUDA runtime say when they are asked for a GPU and see none.
SEES_NO_GPU = re.compile(
    "No CUDA GPUs are available|no CUDA-capable device|is_available.. is False"
)
SERVE = (
    "import sys; from multiprocessing.connection import Connection;"
    "from vpbench.engine.worker import serve; serve(Connection(int(sys.argv[1])), sys.argv[2])"
)
# Results must not depend on --jobs or on the caller's environment.
ENVIRONMENT = {
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")},
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
    # Or glibc hands each freed tensor back to the kernel, and page faults take much of the time.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(512 << 20),
    # torch keeps 1,024 kernels, and each length of audio adds some: gigabytes with wav2vec 2.0.
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "128",
    "LRU_CACHE_CAPACITY": "1",
}


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def training_threads() -> int:
    return min(cores(), MOST_THREADS)


def python_path() -> str:
    return os.pathsep.join(os.path.abspath(entry) for entry in sys.path)


class Worker:
    """The handle on one worker process, which runs one task at a time.

    It is a fresh interpreter, since multiprocessing would run the caller's script again in each.

    Args:
        isolation: it takes only tasks with this `Resources.isolation`.
        gpus: the only GPUs that it sees, so that a plugin's plain "cuda" is the right one.
        sees_all: whether it sees every GPU instead, though it holds none.
    """

    def __init__(self, isolation: str, gpus: Sequence[str], sees_all: bool = False) -> None:
        self.isolation, self.gpus, self.sees_all = isolation, gpus, sees_all
        self.connection, theirs = Pipe()
        self.folder = temporary.TemporaryFolder()
        own = {"PYTHONPATH": python_path(), "TMPDIR": self.folder.path}
        if not sees_all:
            own["CUDA_VISIBLE_DEVICES"] = ",".join(gpus)
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-c", SERVE, str(theirs.fileno()), self.folder.path],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                env={**os.environ, **ENVIRONMENT, **own},
                start_new_session=True,
            )
        self.request: TaskRequest | None = None
        self.share = 0.0
        # The task's present step: its name, the seconds that it may take, and when it began.
        self.doing = ""
        self.limit: float | None = None
        self.since = 0.0

    def start(self, request: TaskRequest) -> None:
        self.request, self.share = request, 0.0
        self.doing, self.limit = "", None
        with suppress(OSError):  # if it has died, `poll` finds out
            self.connection.send(request)

    def poll(self) -> tuple[bool, Failure | None]:
        """Returns whether its task has ended, and the failure if there was one."""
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
        status = self.process.poll()
        if status is not None:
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
        if not self.connection.closed:
            self.connection.close()
            self.folder.close()


class LocalPool:
    """The `Executor` for one machine.

    Args:
        store: the cache.
        jobs: how many threads may be at work at once.
        device: says which GPUs it may use.
        log: the file that gets what tasks print.
        threads: how many a parallel task gets. With 0, `training_threads()`.
    """

    def __init__(self, store: Store, jobs: int, device: str, log: Path, threads: int = 0) -> None:
        self.store, self.jobs, self.log = store, jobs, log
        self.gpus, self.threads = gpus_of(device), threads or training_threads()
        self.workers: list[Worker] = []
        # The labels of CPU tasks that asked for a GPU all the same, without `uses_gpu`.
        self.undeclared: set[str] = set()
        temporary.remove_abandoned()

    def stop(self) -> None:
        while self.workers:
            self.workers.pop().stop()

    def has_room(self, resources: Resources) -> bool:
        running = [worker.request for worker in self.workers if worker.request]
        if resources.gpu and len(self._free_gpus()) < resources.ranks:
            return not running
        busy = sum(request.threads for request in running)
        return not running or busy + self._threads(resources) <= self.jobs

    def start(self, task: Task) -> None:
        resources = task.resources
        worker = self._worker_for(resources)
        device = "cuda" if resources.gpu else "cpu"
        worker.start(TaskRequest(task, self.store, self.log, device, self._threads(resources)))

    def withdraw(self, wanted: Container[str]) -> list[str]:
        return []

    def wait(self, seconds: float) -> dict[str, Failure | None]:
        wait([worker.connection for worker in self.workers if worker.request], seconds)
        ended, again = {}, []
        for worker in self.workers:
            over, failure = worker.poll() if worker.request else (False, None)
            if not (over and worker.request):
                continue
            task, worker.request = worker.request.task, None
            sees_none = not (worker.gpus or worker.sees_all)
            if failure and sees_none and SEES_NO_GPU.search(failure.message):
                self.undeclared.add(task.resources.label)
                again.append(task)
            else:
                ended[task.key] = failure
            if failure and not sees_none:
                worker.stop()  # after an error in CUDA, all its later calls may fail
        self.workers = [worker for worker in self.workers if not worker.connection.closed]
        for task in again:
            self.start(task)
        return ended

    def shares(self) -> dict[str, float]:
        return {worker.request.task.key: worker.share for worker in self.workers if worker.request}

    def _worker_for(self, resources: Resources) -> Worker:
        """An idle worker that fits, or else a new one, which may replace idle ones."""
        gpu_count = resources.ranks if resources.gpu else 0
        idle = [worker for worker in self.workers if not worker.request]
        sees_all = not gpu_count and resources.label in self.undeclared
        for worker in idle:
            has = (worker.isolation, len(worker.gpus), worker.sees_all)
            if has == (resources.isolation, gpu_count, sees_all):
                return worker
        gpus = self._free_gpus()[:gpu_count]
        # One process holds a GPU, since each that has touched it keeps some of its memory.
        retired = [worker for worker in idle if set(worker.gpus) & set(gpus)]
        if not retired and len(self.workers) >= self.jobs + SPARE_WORKERS:
            retired = idle[:1]
        for worker in retired:
            worker.stop()
            self.workers.remove(worker)
        worker = Worker(resources.isolation, gpus, sees_all)
        self.workers.append(worker)
        return worker

    def _free_gpus(self) -> list[str]:
        """The GPUs on which no task runs. Those that no idle worker holds come first."""
        holders = {gpu: worker for worker in self.workers for gpu in worker.gpus}
        free = [gpu for gpu in self.gpus if gpu not in holders or not holders[gpu].request]
        return sorted(free, key=lambda gpu: gpu in holders)

    def _threads(self, resources: Resources) -> int:
        return self.threads if resources.parallel else resources.ranks
