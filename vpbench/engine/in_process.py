"""The `Executor` of `--debug`: tasks run one by one in the user's own process.

So `breakpoint()` has the terminal, and a plugin's exception is raised as it is. Nothing is timed
out, and a crash ends the process.
"""

import sys
import tempfile
from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType

from vpbench.engine.store import Store
from vpbench.engine.task import Job, Resources, Task
from vpbench.engine.temporary import TemporaryFolder
from vpbench.engine.worker import Failure, run_task
from vpbench.plugins.source import is_own_code
from vpbench.problems import InputError


class InProcess:
    """Runs each task when it is waited for.

    Args:
        store: the cache.
        device: for the tasks that use a GPU.
        forget_plugins: drops all that this process has loaded of plugins.
    """

    jobs = 1

    def __init__(self, store: Store, device: str, forget_plugins: Callable[[], None]) -> None:
        self.store, self.device, self.forget_plugins = store, device, forget_plugins
        self.task: Task | None = None
        self.isolation: str | None = None
        self.as_worker = ExitStack()

    def has_room(self, resources: Resources) -> bool:
        return self.task is None

    def start(self, task: Task) -> None:
        self.task = task

    def wait(self, seconds: float) -> dict[str, Failure | None]:
        task, self.task = self.task, None
        if task is None:
            return {}
        if task.resources.isolation != self.isolation:
            self.stop()
            self.isolation = task.resources.isolation
            self.as_worker.enter_context(_like_a_new_process(self.forget_plugins))
        job = Job(self.store.root, self.store.root, self.device if task.resources.gpu else "cpu")
        try:
            run_task(task, self.store, job)
        except InputError as error:
            return {task.key: Failure(str(error), tuple(error.problems))}
        except Exception as error:
            error.add_note(": ".join(filter(None, [f"While {task.resources.label}", job.doing])))
            raise
        return {task.key: None}

    def shares(self) -> dict[str, float]:
        return {}

    def withdraw(self, wanted: Container[str]) -> list[str]:
        return []

    def stop(self) -> None:
        self.isolation = None
        self.as_worker.close()


@contextmanager
def _like_a_new_process(forget_plugins: Callable[[], None]) -> Iterator[None]:
    """Hides the user's modules for a while, and then puts the process back as it was.

    A notebook may hold an older version of a file, whose results would be stored for the new one.
    """
    hidden, path, folder = _take_out_own_modules(), list(sys.path), TemporaryFolder()
    temporary, tempfile.tempdir = tempfile.tempdir, folder.path
    torch = sys.modules.get("torch")
    threads = torch.get_num_threads() if torch else 0
    try:
        yield
    finally:
        forget_plugins()
        _take_out_own_modules()
        sys.modules.update(hidden)
        sys.path[:], tempfile.tempdir = path, temporary
        folder.close()
        if torch:
            torch.set_num_threads(threads)


def _take_out_own_modules() -> dict[str, ModuleType]:
    taken = {}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__") or ""
        is_source = file.startswith("/") and file.endswith(".py")
        if name != "__main__" and is_source and is_own_code(file):
            taken[name] = sys.modules.pop(name)
    return taken
