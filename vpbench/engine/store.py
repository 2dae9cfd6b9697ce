"""The cache of task outputs. Each appears by one rename, with a receipt that lists its files."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from vpbench.files import read_json, sha256, walk, write_json

RECEIPT = ".receipt.json"


@dataclass(frozen=True)
class Store:
    root: Path

    def folder(self, key: str) -> Path:
        return self.root / f"tasks/{key[:2]}/{key}"

    def has(self, key: str) -> bool:
        """Whether the output is there, and no file of it was deleted, cut or changed."""
        folder = self.folder(key)
        try:
            for name, (size, modified, hashed) in read_json(folder / RECEIPT)["files"].items():
                stat = (folder / name).stat()
                touched = stat.st_mtime_ns != modified
                if stat.st_size != size or (touched and sha256(folder / name) != hashed):
                    return False
        except (OSError, ValueError, TypeError):
            return False
        return True

    def seconds(self, key: str) -> float | None:
        """How long the task took, if its output is still here."""
        try:
            return float(read_json(self.folder(key) / RECEIPT)["seconds"])
        except (OSError, ValueError, TypeError):
            return None

    def lock(self, key: str) -> FileLock:
        """Held while a task runs, so that runs which share a cache do not both do it."""
        (self.root / "locks").mkdir(parents=True, exist_ok=True)
        return FileLock(self.root / "locks" / key)

    @contextmanager
    def write(self, key: str) -> Iterator[tuple[Path, Path]]:
        """Yields an empty folder for the output, and a scratch folder as the last try left it."""
        work = self.root / "work" / key
        draft, scratch = work / "output", work / "scratch"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        scratch.mkdir(exist_ok=True)
        start = time.perf_counter()
        yield draft, scratch
        files = {
            str(path.relative_to(draft)): [
                path.stat().st_size,
                path.stat().st_mtime_ns,
                sha256(path),
            ]
            for path in walk(draft)
        }
        write_json(draft / RECEIPT, {"seconds": time.perf_counter() - start, "files": files})
        folder = self.folder(key)
        shutil.rmtree(folder, ignore_errors=True)
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft.rename(folder)
        shutil.rmtree(work, ignore_errors=True)
