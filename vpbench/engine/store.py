"""The cache of task outputs. Each appears by one rename, with a receipt that lists its files."""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from vpbench.files import read_json, sha256, walk, write_json
from vpbench.plugins.changes import ChangedDuringRun
from vpbench.problems import MAKE_ROOM, input_error, is_disk_full

RECEIPT = ".receipt.json"
LEAST_ROOM = 64 << 20  # bytes


class DiskFull(OSError):
    """The disk or the quota that holds the cache is full."""

    def __init__(self, folder: Path) -> None:
        super().__init__(f"the disk or quota of {folder} is full. {MAKE_ROOM}")


@dataclass(frozen=True)
class Receipt:
    """What the cache knows of a stored output.

    Attributes:
        stage: the `Task.stage` that made it.
        seconds: how long the task took.
        size: its bytes.
        used: when a run last wanted it, in seconds since the epoch.
    """

    stage: str
    seconds: float
    size: int
    used: float


def _relative_folder(key: str) -> str:
    """A string, since a run looks at every output, and making a Path takes longer than that."""
    return f"tasks/{key[:2]}/{key}"


@dataclass(frozen=True)
class Store:
    """The cache folder, which several runs and machines may share.

    `tasks/` holds the finished outputs by key, `work/` the unfinished ones with their checkpoints,
    `locks/` a lock for each task, `imports/` what plugins were seen to import, `changes/` the
    files that changed during a run, `objects/` the plugins that were given as Python objects, and
    `slurm/` the files of cluster jobs.
    """

    root: Path

    @classmethod
    def at(cls, given: str | Path | None) -> "Store":
        """The store in the given folder, or else in $VPBENCH_CACHE or the user's cache folder."""
        root = Path(given or os.environ.get("VPBENCH_CACHE") or user_cache_path("vpbench"))
        return cls(root.expanduser().absolute())

    @property
    def jobs(self) -> Path:
        return self.root / "slurm"

    @property
    def objects(self) -> Path:
        return self.root / "objects"

    @property
    def imports(self) -> Path:
        return self.root / "imports"

    @property
    def changes(self) -> Path:
        return self.root / "changes"

    def folder(self, key: str) -> Path:
        return self.root / _relative_folder(key)

    def _receipt_file(self, key: str) -> str:
        return f"{self.root}/{_relative_folder(key)}/{RECEIPT}"

    def has(self, key: str) -> bool:
        """Whether the output is there, and no file of it was deleted, cut or changed."""
        folder = f"{self.root}/{_relative_folder(key)}"
        try:
            files = read_json(self._receipt_file(key))["files"]
            for name, (size, modified, hashed) in files.items():
                stat = os.stat(f"{folder}/{name}")
                if stat.st_size != size:
                    return False
                if stat.st_mtime_ns != modified and sha256(Path(folder, name)) != hashed:
                    return False
        except (OSError, ValueError, TypeError):
            return False
        return True

    def receipt(self, key: str) -> Receipt | None:
        file = self._receipt_file(key)
        try:
            stored = read_json(file)
            size = sum(size for size, *_ in stored["files"].values())
            return Receipt(stored.get("stage", ""), stored["seconds"], size, os.stat(file).st_mtime)
        except (OSError, ValueError, TypeError):
            return None

    def mark_used(self, keys: Iterable[str]) -> None:
        for key in keys:
            with suppress(OSError):
                os.utime(self._receipt_file(key))

    def last_checkpoint(self, key: str) -> int:
        """When an unfinished task last wrote to its scratch folder, or 0."""
        with suppress(OSError):
            files = walk(self.root / "work" / key / "scratch")
            return max((file.stat().st_mtime_ns for file in files), default=0)
        return 0

    def lock(self, key: str) -> FileLock:
        """Held while a task runs, so that runs which share a cache do not both do it."""
        (self.root / "locks").mkdir(parents=True, exist_ok=True)
        return FileLock(self.root / "locks" / key)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Held by every run and every job on a cluster, so that nothing is pruned under them."""
        self.root.mkdir(parents=True, exist_ok=True)
        with (self.root / "in-use").open("a+b") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            yield

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Held while pruning. Raises InputError if a run is using the cache."""
        with (self.root / "in-use").open("a+b") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise input_error(
                    f"a run is using {self.root}; try again when it has ended"
                ) from None
            yield

    def check_room(self) -> None:
        """Raises DiskFull if a write fails for lack of room.

        It has to write, since libraries each report a full disk differently, and quotas are hidden.
        """
        try:
            with tempfile.TemporaryFile(dir=self.root) as file:
                file.write(os.urandom(LEAST_ROOM))
                os.fsync(file)
        except OSError as error:
            if is_disk_full(error):
                raise DiskFull(self.root) from None
            raise

    @contextmanager
    def write(self, key: str, stage: str = "") -> Iterator[tuple[Path, Path]]:
        """Yields an empty folder for the output, and a scratch folder as the last try left it."""
        work = self.root / "work" / key
        draft, scratch = work / "output", work / "scratch"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        scratch.mkdir(exist_ok=True)
        start = time.perf_counter()
        try:
            yield draft, scratch
        except ChangedDuringRun as error:
            if error.was_used:  # then its checkpoints are spoilt too
                shutil.rmtree(work, ignore_errors=True)
            raise
        files = {}
        for path in walk(draft):
            stat = path.stat()
            files[str(path.relative_to(draft))] = [stat.st_size, stat.st_mtime_ns, sha256(path)]
        seconds = time.perf_counter() - start
        write_json(draft / RECEIPT, {"stage": stage, "seconds": seconds, "files": files})
        folder = self.folder(key)
        shutil.rmtree(folder, ignore_errors=True)
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft.rename(folder)
        shutil.rmtree(work, ignore_errors=True)
