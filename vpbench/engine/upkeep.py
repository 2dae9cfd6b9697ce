"""What the cache holds, and freeing the part that no run has used for a while."""

import os
import shutil
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from vpbench.engine.store import Store

KEY = "[0-9a-f]" * 32
DAY = 86_400
#: What stands for the stage of a folder that is no finished output.
UNFINISHED, JOBS, OBJECTS = "unfinished", "slurm", "objects"


@dataclass(frozen=True)
class Item:
    """A folder of the cache: a task's output, unfinished work, Slurm's files or a plugin."""

    folder: Path
    stage: str
    size: int
    days_unused: float


def items(store: Store) -> Iterator[Item]:
    """Yields what the cache holds. Folders without our names are not ours, and are left out."""
    now = time.time()
    for folder in store.root.glob(f"tasks/??/{KEY}"):
        if receipt := store.receipt(folder.name):
            yield Item(folder, receipt.stage, receipt.size, (now - receipt.used) / DAY)
        else:
            yield _without_receipt(folder, UNFINISHED, now)
    for folder in store.root.glob(f"work/{KEY}"):
        yield _without_receipt(folder, UNFINISHED, now)
    for folder in store.jobs.glob("vpbench-*"):
        yield _without_receipt(folder, JOBS, now)
    for folder in store.objects.glob(KEY):
        yield _without_receipt(folder, OBJECTS, now)


def prune(store: Store, days: float, stages: Collection[str], dry_run: bool) -> list[Item]:
    """Removes and returns the items unused for `days`, of these stages if any are given."""

    def chosen() -> list[Item]:
        old = (item for item in items(store) if item.days_unused >= days)
        return [item for item in old if not stages or item.stage in stages]

    if dry_run or not store.root.is_dir():
        return chosen()
    with store.alone():
        removed = chosen()
        for item in removed:
            shutil.rmtree(item.folder)
        for lock in store.root.glob(f"locks/{KEY}"):
            lock.unlink()
    return removed


def _without_receipt(folder: Path, stage: str, now: float) -> Item:
    size, last = 0, 0.0
    for parent, _, names in os.walk(folder):
        for path in (parent, *(os.path.join(parent, name) for name in names)):
            try:
                stat = os.lstat(path)
            except FileNotFoundError:  # a run is at work there
                continue
            size += stat.st_size
            last = max(last, stat.st_mtime)
    return Item(folder, stage, size, max(0, now - last) / DAY)
